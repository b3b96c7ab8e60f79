#include "widgets/common/wording.h"

#include <QFile>
#include <QRegularExpression>
#include <cmath>

#include "core/support/text.h"

namespace ql::ui {

QString shown(std::string_view text, size_t most) {
  QString result = QString::fromStdString(printable(text.substr(0, most)));
  for (qsizetype i = result.size(); i-- > 0;) {
    // These would reorder or break the text around them, or are not allowed in XML.
    const char16_t code = result[i].unicode();
    if ((code >= 0x80 && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
        (code >= 0x2066 && code <= 0x2069) || code >= 0xfffe) {
      result.replace(i, 1, QString("\\u%1").arg(static_cast<int>(code), 4, 16, QChar('0')));
    }
  }
  return text.size() > most ? result + "…" : result;
}

QString brief(std::string_view name, qsizetype most) {
  QString text = shown(name);
  static const QRegularExpression modules(R"((?<=^|/|')(?:[\w<>]+\.)+(?=[A-Z]))");
  if (text.count('.') > 2) text.remove(modules);
  return text.size() > most ? "…" + text.right(most - 1) : text;
}

QString escaped(std::string_view text) { return shown(text).toHtmlEscaped(); }

QString plain_tooltip(const QString& text) {
  if (text.isEmpty()) return {};
  return QString("<p style='white-space:%1'>").arg(text.size() > 90 ? "pre-wrap" : "pre") +
         text.toHtmlEscaped() + "</p>";
}

QString without_mnemonic(QString text) { return text.replace('&', "&&"); }

QString capitalised(QString text) {
  if (!text.isEmpty()) text[0] = text[0].toUpper();
  return text;
}

QString number(double value) { return QString::number(value, 'g', 4); }

QString large_count(double count) {
  if (count < 10'000) return QString::number(qRound(count));
  const int power = std::min(static_cast<int>(std::log10(count)) / 3, 4);
  return QString::number(count / std::pow(1000, power), 'f', 1) + ' ' + " kMGT"[power];
}

QString decibels(double snr) {
  if (std::isnan(snr)) return "not a number";
  if (std::isinf(snr)) return snr > 0 ? "exact" : "no signal";
  return QString::number(snr, 'f', 1) + " dB";
}

QString shape_text(const Tensor& tensor) {
  return shown(format_shape(tensor.declared_shape())).replace('x', "×");
}

QString formula_of(const Tensor& tensor) {
  if (!tensor.is_quantized()) return {};
  const Quantization& parameters = tensor.quantization;
  if (parameters.blocks)
    return QString("a scale per block of %1").arg(parameters.blocks->block_size);
  if (parameters.per_channel()) {
    const auto [least, most] = std::ranges::minmax(parameters.scales);
    return QString("%1 scales along axis %2, from %3 to %4")
        .arg(parameters.scales.size())
        .arg(parameters.axis)
        .arg(number(least), number(most));
  }
  const int64_t zero = parameters.zero_points.empty() ? 0 : parameters.zero_points.front();
  const QString scale = shown(fmt::format("{}", parameters.scales.front()));
  if (zero == 0) return scale + " × q";
  return scale + (zero < 0 ? " × (q + " : " × (q − ") + QString::number(zero).remove('-') + ')';
}

QString tensor_title(const Subgraph& subgraph, TensorId tensor) {
  const std::string_view name = subgraph.tensors[tensor].name;
  return name.empty() ? QString("tensor #%1").arg(tensor.value)
                      : brief(name.substr(0, name.find(';', 1)));
}

QString subgraph_title(const Model& model, SubgraphId subgraph) {
  for (const Signature& signature : model.signatures) {
    if (signature.subgraph == subgraph && !signature.key.empty()) return shown(signature.key, 28);
  }
  const std::string& name = model.subgraphs[subgraph].name;
  if (!name.empty()) return shown(name, 20);
  return subgraph.value == 0 ? "main" : QString("subgraph %1").arg(subgraph.value);
}

QString to_qt(const std::filesystem::path& path) { return QFile::decodeName(path.c_str()); }

std::filesystem::path to_path(const QString& path) { return QFile::encodeName(path).toStdString(); }

}  // namespace ql::ui
