// A file is the structure, then each buffer's data, then the attached zip. An inline buffer is a
// flatbuffer vector that happens to lie past everything the builder saw: its offset is patched to
// point there, so no weight ever has to be in memory together with the others.

#include <atomic>
#include <cstring>

#include "core/format/attachments.h"
#include "core/format/structure.h"
#include "core/format/tflite.h"
#include "core/support/error.h"
#include "core/support/output_file.h"
#include "core/support/parallel.h"

namespace ql {
namespace {

constexpr uint64_t kDataAlignment = 16;
constexpr uint64_t kLengthBytes = sizeof(uint32_t);
/// The data is produced and written in pieces of this size, one thread a piece.
constexpr int64_t kPieceBytes = 512 << 10;

struct FileLayout {
  Structure structure;
  /// Where each slot's data starts, in ascending order.
  std::vector<uint64_t> starts;
  uint64_t end = 0;
};

FileLayout lay_out(Structure structure) {
  FileLayout layout = {std::move(structure)};
  layout.end = layout.structure.bytes.size();
  const uint64_t prefix = layout.structure.inline_data ? kLengthBytes : 0;
  for (const Structure::Slot& slot : layout.structure.slots) {
    const uint64_t start =
        (layout.end + prefix + kDataAlignment - 1) / kDataAlignment * kDataAlignment;
    uint8_t* field = layout.structure.bytes.data() + slot.field;
    if (layout.structure.inline_data) {
      const auto distance = static_cast<uint32_t>(start - prefix - slot.field);
      std::memcpy(field, &distance, sizeof(distance));
    } else {
      std::memcpy(field, &start, sizeof(start));
    }
    layout.starts.push_back(start);
    layout.end = start + slot.data.size();
  }
  // XNNPACK may read up to 16 bytes past the weights that it is given.
  if (!layout.starts.empty()) layout.end += kDataAlignment;
  return layout;
}

FileLayout lay_out(const Model& model, uint64_t inline_limit) {
  FileLayout layout = lay_out(build_structure(model, true));
  if (layout.end + model.attachments.archive.size() < inline_limit) return layout;
  return lay_out(build_structure(model, false));
}

/// Fills `piece`, which starts zeroed, with what the file holds from `begin` on.
void fill_piece(const FileLayout& layout, uint64_t begin, std::span<std::byte> piece) {
  const uint64_t end = begin + piece.size();
  const auto overlap = [&](uint64_t start, uint64_t size, const auto& read) {
    const uint64_t from = std::max(begin, start);
    const uint64_t to = std::min(end, start + size);
    if (from < to) read(from - start, piece.subspan(from - begin, to - from));
  };
  const auto from_memory = [](const void* source) {
    return [source](uint64_t offset, std::span<std::byte> out) {
      std::memcpy(out.data(), static_cast<const std::byte*>(source) + offset, out.size());
    };
  };

  const Structure& structure = layout.structure;
  overlap(0, structure.bytes.size(), from_memory(structure.bytes.data()));
  const auto after = std::ranges::upper_bound(layout.starts, begin) - layout.starts.begin();
  for (size_t i = std::max<int64_t>(after - 1, 0);
       i < layout.starts.size() && layout.starts[i] < end + kLengthBytes; ++i) {
    const Buffer& data = structure.slots[i].data;
    const auto length = static_cast<uint32_t>(data.size());
    if (structure.inline_data) {
      overlap(layout.starts[i] - kLengthBytes, kLengthBytes, from_memory(&length));
    }
    overlap(layout.starts[i], data.size(),
            [&](uint64_t offset, std::span<std::byte> out) { data.read(offset, out); });
  }
}

}  // namespace

uint64_t write_tflite(const Model& model, const std::filesystem::path& path, Progress& progress,
                      uint64_t inline_limit) {
  OutputFile file(path);
  const uint64_t size = write_tflite(model, file, 0, progress, inline_limit);
  file.commit();
  return size;
}

uint64_t write_tflite(const Model& model, const OutputFile& file, uint64_t start,
                      Progress& progress, uint64_t inline_limit) {
  if (!model.unknown_content.empty()) {
    throw FileError(model.path(),
                    fmt::format("cannot be exported without losing what this version does not "
                                "know: {}",
                                fmt::join(model.unknown_content, ", ")));
  }
  const FileLayout layout = lay_out(model, inline_limit);
  const Bytes archive =
      about_file(model.path(), [&] { return attachments_at(model.attachments, layout.end); });

  const auto size = static_cast<int64_t>(layout.end);
  progress.begin("Writing", size);
  // Pieces are taken in the file's order, whichever thread asks, so that the disk gets long runs.
  std::atomic<int64_t> next = 0;
  parallel_for(size, kPieceBytes, [&](int64_t, int64_t) {
    const int64_t begin = next.fetch_add(kPieceBytes);
    Bytes piece(std::min(kPieceBytes, size - begin));
    fill_piece(layout, begin, piece);
    file.write_at(start + begin, piece);
    progress.advance(std::ssize(piece));
  });
  file.write_at(start + layout.end, archive);
  progress.check();
  return layout.end + archive.size();
}

uint64_t tflite_size(const Model& model) {
  return lay_out(model, kMostInlineBytes).end + model.attachments.archive.size();
}

}  // namespace ql
