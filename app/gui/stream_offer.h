#pragma once

#include <QString>
#include <functional>

#include "core/pipeline/project.h"

class QWidget;

namespace ql::ui {

/// Data that fits only if the model's state is fed back.
struct StreamOffer {
  std::vector<std::string> feeds;
  /// "'state_out' back into 'state_in'"
  QString text;
};

/// Nothing if `path` fits without feeds, or does not fit with them. It reads the files' headers.
std::optional<StreamOffer> find_stream_offer(const Model& model, const std::filesystem::path& path);

/// Asks whether the data is a stream, and calls `accept` if so.
void offer_stream(QWidget* window, const StreamOffer& offer, const std::function<void()>& accept);

}  // namespace ql::ui
