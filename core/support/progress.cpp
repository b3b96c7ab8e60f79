#include "core/support/progress.h"

#include <algorithm>

namespace ql {

void Progress::check() const {
  if (cancelled_) throw Cancelled();
}

void Progress::begin(std::string stage, int64_t total) {
  check();
  const std::lock_guard lock(mutex_);
  stage_ = std::move(stage);
  total_ = std::max<int64_t>(total, 1);
  done_ = 0;
  if (listener_) listener_(stage_, 0);
}

void Progress::advance(int64_t amount) {
  check();
  if (!listener_) return;
  const std::lock_guard lock(mutex_);
  const int64_t percent_before = done_ * 100 / total_;
  done_ = std::min(done_ + amount, total_);
  if (done_ * 100 / total_ != percent_before) {
    listener_(stage_, static_cast<double>(done_) / static_cast<double>(total_));
  }
}

}  // namespace ql
