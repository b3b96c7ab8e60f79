#include "widgets/common/job.h"

#include "widgets/common/wording.h"

namespace ql::ui {

Job::~Job() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
    if (current_) current_->cancel();
  }
  wanted_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Job::enqueue(Task task) {
  {
    const std::lock_guard lock(mutex_);
    if (current_) current_->cancel();
    current_ = std::make_shared<Progress>(std::bind_front(&Job::report, this));
    waiting_ = std::move(task);
    early_ = result_ = nullptr;
    stage_.clear();
    fraction_ = 0;
  }
  if (!thread_.joinable()) thread_ = std::thread(&Job::serve, this);
  wanted_.notify_one();
  Q_EMIT changed();
}

void Job::cancel() {
  if (!current_) return;
  {
    const std::lock_guard lock(mutex_);
    std::exchange(current_, nullptr)->cancel();
    waiting_ = nullptr;
    early_ = result_ = nullptr;
  }
  Q_EMIT changed();
}

void Job::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    wanted_.wait(lock, [this] { return closing_ || waiting_; });
    if (closing_) return;
    const std::shared_ptr<Progress> progress = current_;
    Task task = std::exchange(waiting_, nullptr);
    lock.unlock();
    Delivery delivery = perform(task, *progress);
    task = nullptr;
    lock.lock();
    if (progress != current_) continue;
    result_ = std::move(delivery);
    wake_gui();
  }
}

Job::Delivery Job::perform(const Task& task, Progress& progress) {
  std::string cause;
  try {
    return task(progress);
  } catch (const Cancelled&) {
    return [] {};
  } catch (const std::bad_alloc&) {
    cause = "there is not enough memory";
  } catch (const std::exception& error) {
    cause = error.what();
  }
  return [this, cause] { Q_EMIT failed(shown(cause)); };
}

void Job::post(const Progress& progress, std::function<void()> delivery) {
  const std::lock_guard lock(mutex_);
  if (&progress != current_.get()) return;
  early_ = std::move(delivery);
  wake_gui();
}

void Job::report(const std::string& stage, double fraction) {
  const std::lock_guard lock(mutex_);
  if (stage != stage_ || fraction < fraction_) stage_start_ = std::chrono::steady_clock::now();
  stage_ = stage;
  fraction_ = fraction;
  wake_gui();
}

// The event carries nothing. All that crosses between the threads does so under the mutex.
void Job::wake_gui() { QMetaObject::invokeMethod(this, "collect", Qt::QueuedConnection); }

void Job::collect() {
  Delivery delivery;
  {
    const std::lock_guard lock(mutex_);
    if (result_) current_ = nullptr;
    delivery = result_ ? std::move(result_) : std::move(early_);
    early_ = result_ = nullptr;
  }
  if (delivery) delivery();
  Q_EMIT changed();
}

Job::Status Job::status() const {
  const std::lock_guard lock(mutex_);
  const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - stage_start_;
  const bool telling = fraction_ > 0 && spent.count() > 1;
  return {shown(stage_), fraction_, telling ? spent.count() * (1 - fraction_) / fraction_ : -1};
}

}  // namespace ql::ui
