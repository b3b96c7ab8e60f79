#include "core/data/data_files.h"

#include <QCollator>
#include <algorithm>
#include <map>

#include "core/format/foreign_files.h"
#include "core/support/error.h"
#include "core/support/input_file.h"
#include "core/support/text.h"

namespace ql {
namespace {

namespace fs = std::filesystem;

const std::map<DataKind, std::vector<std::string_view>> kExtensions = {
    {DataKind::kPhotos,
     {".jpg", ".jpeg", ".png", ".bmp", ".ppm", ".pgm", ".gif", ".tif", ".tiff", ".webp"}},
    {DataKind::kSound, {".wav", ".flac", ".ogg"}},
    {DataKind::kArrays, {".npy", ".npz"}},
    {DataKind::kTable, {".csv", ".tsv"}},
    {DataKind::kRaw, {".raw", ".bin"}}};

bool is_hidden(const fs::path& path) { return path.filename().native().starts_with('.'); }

struct Listing {
  std::map<DataKind, std::vector<fs::path>> by_kind;
  int64_t files = 0;
};

Listing list_folder(const fs::path& folder, bool with_subfolders) {
  Listing listing;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                         error);
  for (; !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    if (!with_subfolders || is_hidden(*entry)) entry.disable_recursion_pending();
    if (std::error_code ignored; entry->is_directory(ignored)) continue;
    ++listing.files;
    if (const auto kind = kind_by_name(*entry); kind && !is_hidden(*entry))
      listing.by_kind[*kind].push_back(*entry);
  }
  if (error) throw FileError(folder, "cannot be read: " + error.message());
  return listing;
}

/// Photos and sound come with tables and arrays of annotations, and sound with a picture or two.
DataKind main_kind(const Listing& listing) {
  const auto& [first, files] = *listing.by_kind.begin();
  const auto sound = listing.by_kind.find(DataKind::kSound);
  return sound != listing.by_kind.end() && sound->second.size() > files.size() ? sound->first
                                                                               : first;
}

/// "frame2" comes before "frame10".
void sort_naturally(std::vector<fs::path>& files) {
  QCollator order{QLocale(QLocale::English)};
  order.setNumericMode(true);
  std::ranges::stable_sort(files, order,
                           [](const fs::path& file) { return QString(file.c_str()); });
}

}  // namespace

std::optional<DataKind> kind_by_name(const fs::path& file) {
  const std::string extension = file.extension();
  for (const auto& [kind, extensions] : kExtensions) {
    for (const std::string_view known : extensions) {
      if (equal_ignoring_case(extension, known)) return kind;
    }
  }
  return std::nullopt;
}

void check_data_file(const fs::path& file) {
  const InputFile input(file);
  std::string start(std::min<uint64_t>(input.size(), 64), '\0');
  input.read(0, std::as_writable_bytes(std::span(start)));
  if (const auto pointer = describe_lfs_pointer(start)) throw FileError(file, *pointer);
}

DataFiles data_files_at(const fs::path& path) {
  if (std::error_code ignored; !fs::is_directory(path, ignored)) {
    // In a folder, text files are notes and lists of names.
    const bool is_text = equal_ignoring_case(path.extension().native(), ".txt");
    return {kind_by_name(path).value_or(is_text ? DataKind::kTable : DataKind::kArrays), {path}};
  }
  DataFiles found;
  Listing listing = list_folder(path, false);
  if (!listing.by_kind.contains(DataKind::kArrays)) {
    listing = list_folder(path, true);
    if (!listing.by_kind.empty()) found.kind = main_kind(listing);
  }
  found.files = std::move(listing.by_kind[found.kind]);
  found.skipped = listing.files - std::ssize(found.files);
  std::ranges::sort(found.files);
  if (found.kind != DataKind::kPhotos) sort_naturally(found.files);
  return found;
}

}  // namespace ql
