#pragma once

#include <QString>
#include <filesystem>
#include <string_view>

#include "core/model/model.h"

// Every name from a user's file reaches the screen through here, and so stays text.

namespace ql::ui {

/// With control and direction characters spelled out, and cut after `most` bytes.
QString shown(std::string_view text, size_t most = 2000);
/// A name short enough for a title or a list. A long one loses the module paths that PyTorch puts
/// before each level, and then its start.
QString brief(std::string_view name, qsizetype most = 64);
/// shown(), for use inside rich text.
QString escaped(std::string_view text);
/// A tooltip that shows `text` as it is. Qt would guess whether a bare one is markup.
QString plain_tooltip(const QString& text);
/// For a menu, tab or button, where '&' would mark a shortcut.
QString without_mnemonic(QString text);

/// With its first letter in upper case.
QString capitalised(QString text);
/// Four significant digits.
QString number(double value);
/// "1.2 M"
QString large_count(double count);
/// "25.3 dB"; "exact" for no error at all.
QString decibels(double snr);
/// "1×16×16×32"
QString shape_text(const Tensor& tensor);
/// "0.021 × (q + 128)", or how many scales there are; empty for a tensor that is not quantized.
QString formula_of(const Tensor& tensor);
/// brief() of its name up to the first ';', or "tensor #3".
QString tensor_title(const Subgraph& subgraph, TensorId tensor);
/// Its signature's key, else its name, else "subgraph 2".
QString subgraph_title(const Model& model, SubgraphId subgraph);

QString to_qt(const std::filesystem::path& path);
std::filesystem::path to_path(const QString& path);

}  // namespace ql::ui
