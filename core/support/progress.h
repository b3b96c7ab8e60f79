#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <string>

namespace ql {

/// Thrown out of a job that was asked to stop. It is not an Error: nothing went wrong.
struct Cancelled : std::exception {
  const char* what() const noexcept override { return "cancelled"; }
};

/// How far a job is, and the way to stop it. Every method may be called from any thread.
class Progress {
 public:
  /// Called on the job's threads, one call at a time, at most once per percent of a stage.
  using Listener = std::function<void(const std::string& stage, double fraction)>;

  Progress() = default;
  explicit Progress(Listener listener) : listener_(std::move(listener)) {}

  void cancel() { cancelled_ = true; }
  bool cancelled() const { return cancelled_; }

  /// These three throw Cancelled once cancel() has been called.
  void check() const;
  void begin(std::string stage, int64_t total);
  void advance(int64_t amount = 1);

 private:
  Listener listener_;
  std::atomic<bool> cancelled_ = false;
  std::mutex mutex_;
  std::string stage_;
  int64_t total_ = 1;
  int64_t done_ = 0;
};

}  // namespace ql
