#pragma once

#include <QObject>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "core/support/progress.h"

namespace ql::ui {

/// Runs one kind of work off the GUI thread. The newest request wins: it cancels the one before,
/// whose result is then never delivered. Use it from the GUI thread only.
class Job : public QObject {
  Q_OBJECT

 public:
  struct Status {
    QString stage;
    double fraction = 0;
    /// Of this stage; negative until it can be told.
    double seconds_left = -1;
  };

  explicit Job(QObject* parent = nullptr) : QObject(parent) {}
  /// Cancels, and waits for the work to notice.
  ~Job() override;

  /// Calls `work(progress)` on the job's thread, then `done(result)` on the GUI thread. `work`
  /// must own copies of all it reads.
  template <class Work, class Done>
  void start(Work work, Done done) {
    enqueue(
        [work = std::move(work), done = std::move(done)](Progress& progress) mutable -> Delivery {
          auto result = std::make_shared<decltype(work(progress))>(work(progress));
          return [result, done] { done(std::move(*result)); };
        });
  }

  /// From within the work: shows an early result, unless a later one overtakes it.
  void post(const Progress& progress, std::function<void()> delivery);

  void cancel();
  bool running() const { return current_ != nullptr; }
  Status status() const;

 Q_SIGNALS:
  /// It started, advanced or ended.
  void changed();
  /// Cancelling is not a failure.
  void failed(const QString& cause);

 private:
  using Delivery = std::function<void()>;
  using Task = std::function<Delivery(Progress&)>;

  void enqueue(Task task);
  void serve();
  Delivery perform(const Task& task, Progress& progress);
  void report(const std::string& stage, double fraction);
  void wake_gui();
  Q_INVOKABLE void collect();

  mutable std::mutex mutex_;
  std::condition_variable wanted_;
  /// Of the request whose result is awaited. Written on the GUI thread only.
  std::shared_ptr<Progress> current_;
  Task waiting_;
  Delivery early_;
  Delivery result_;
  std::string stage_;
  double fraction_ = 0;
  std::chrono::steady_clock::time_point stage_start_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace ql::ui
