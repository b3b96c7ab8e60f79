#include "app/gui/stream_offer.h"

#include <QMessageBox>
#include <QPushButton>

#include "core/data/feeds.h"
#include "widgets/outputs/role_choices.h"

namespace ql::ui {
namespace {

bool fits_with(const Model& model, const std::filesystem::path& path,
               const std::vector<std::string>& feeds) {
  try {
    load_samples(model, {path}, {.feeds = feeds});
  } catch (const DataQuestion&) {
    // That is asked next.
    return true;
  } catch (const Error&) {
    return false;
  }
  return true;
}

}  // namespace

std::optional<StreamOffer> find_stream_offer(const Model& model,
                                             const std::filesystem::path& path) {
  for (const EntryPoint& entry : entry_points(model)) {
    const std::vector<Feed> feeds = suggest_feeds(model, entry);
    StreamOffer offer;
    for (const Feed feed : feeds) offer.feeds.push_back(format_feed(entry, feed));
    if (feeds.empty() || !fits_with(model, path, offer.feeds)) continue;
    offer.text = feeds_text(entry, feeds);
    return fits_with(model, path, {}) ? std::nullopt : std::optional(offer);
  }
  return std::nullopt;
}

void offer_stream(QWidget* window, const StreamOffer& offer, const std::function<void()>& accept) {
  auto* box = new QMessageBox(QMessageBox::Question, "Is this a stream?",
                              "The data has nothing for the model's state.\n\nFeed " + offer.text +
                                  ", and take each file as one sequence?",
                              QMessageBox::Cancel, window);
  box->setTextFormat(Qt::PlainText);
  box->setAttribute(Qt::WA_DeleteOnClose);
  QPushButton* yes = box->addButton("Feed the state back", QMessageBox::AcceptRole);
  box->setDefaultButton(yes);
  QObject::connect(yes, &QPushButton::clicked, window, accept);
  box->open();
}

}  // namespace ql::ui
