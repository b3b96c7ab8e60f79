#include "core/data/arrays.h"

#include <zip.h>

#include <algorithm>
#include <list>

#include "core/data/data_files.h"
#include "core/data/npy.h"
#include "core/data/spool.h"
#include "core/support/input_file.h"
#include "core/support/text.h"

namespace ql {
namespace {

namespace fs = std::filesystem;
using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

constexpr uint64_t kMostUnpackedBytes = uint64_t{1} << 37;
/// Deflate, which NumPy uses, cannot shrink anything by more than 1,032 times.
constexpr uint64_t kMostUnpackedRatio = 2000;
/// A compressed array up to this size is unpacked for each read; a larger one once, to disk.
constexpr uint64_t kMostRepeatedUnpacking = uint64_t{2} << 20;

Archive open_archive(const fs::path& path, int flags) {
  int code = 0;
  Archive archive(zip_open(path.c_str(), flags, &code), zip_discard);
  if (archive) return archive;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  throw FileError(path, fmt::format("cannot be opened as a .npz file: {}", cause));
}

/// Reads one entry of an archive from its start on.
class EntryReader {
 public:
  EntryReader(const fs::path& path, const zip_stat_t& entry)
      : path_(path),
        archive_(open_archive(path, ZIP_RDONLY)),
        file_(zip_fopen_index(archive_.get(), entry.index, 0), zip_fclose) {
    if (!file_) damaged(zip_strerror(archive_.get()));
    zip_stat_t now;
    if (zip_stat_index(archive_.get(), entry.index, 0, &now) != 0 || now.crc != entry.crc) {
      throw FileError(path, "was changed by another program while it was in use");
    }
  }

  void seek(uint64_t offset) {
    if (zip_fseek(file_.get(), static_cast<int64_t>(offset), SEEK_SET) != 0) damaged_entry();
  }
  void read(std::span<std::byte> out) {
    if (zip_fread(file_.get(), out.data(), out.size()) != std::ssize(out)) damaged_entry();
  }
  /// The checksum is compared when a read finds the end.
  void expect_end() {
    std::byte extra{};
    if (zip_fread(file_.get(), &extra, 1) != 0) damaged_entry();
  }

 private:
  [[noreturn]] void damaged(const char* cause) const {
    throw FileError(path_, fmt::format("is damaged: {}", cause));
  }
  [[noreturn]] void damaged_entry() const {
    const bool known = zip_error_code_zip(zip_file_get_error(file_.get())) != ZIP_ER_OK;
    damaged(known ? zip_file_strerror(file_.get()) : "an array is not as long as it says");
  }

  fs::path path_;
  Archive archive_;
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file_;
};

Buffer unpacked_to_disk(const fs::path& path, const zip_stat_t& entry) {
  EntryReader reader(path, entry);
  Spool spool;
  Bytes chunk(1 << 20);
  while (spool.size() < entry.size) {
    const auto piece = std::span(chunk).first(std::min(chunk.size(), entry.size - spool.size()));
    reader.read(piece);
    spool.append(piece);
  }
  reader.expect_end();
  return spool.range(0, entry.size);
}

Buffer entry_contents(const fs::path& path, const zip_stat_t& entry) {
  const bool compressed = entry.comp_method != ZIP_CM_STORE;
  // libzip 1.7 crashes on a seek in an entry that claims to be stored in no bytes.
  if (!compressed && (entry.size != entry.comp_size || entry.size > fs::file_size(path))) {
    fail("claims an absurd size of {}", format_bytes(entry.size));
  }
  if (compressed && entry.size > kMostRepeatedUnpacking) return unpacked_to_disk(path, entry);
  return {entry.size, [=](uint64_t offset, std::span<std::byte> out) {
            EntryReader reader(path, entry);
            // Only a read from the very start can have its checksum compared.
            const bool nearly_all = offset + out.size() == entry.size && offset <= 4096;
            if (!compressed && !nearly_all) {
              reader.seek(offset);
              return reader.read(out);
            }
            Bytes all(offset + out.size());
            reader.read(all);
            if (all.size() == entry.size) reader.expect_end();
            std::ranges::copy(std::span(all).subspan(offset), out.begin());
          }};
}

/// The entries that are arrays, which together stay within the limits.
std::vector<zip_stat_t> array_entries(zip_t* archive, uint64_t file_size) {
  std::vector<zip_stat_t> entries;
  uint64_t unpacked = 0;
  for (int64_t i = 0; i < zip_get_num_entries(archive, 0); ++i) {
    zip_stat_t entry;
    if (zip_stat_index(archive, i, 0, &entry) != 0) fail("has a damaged directory");
    if (!std::string_view(entry.name).ends_with(".npy")) continue;
    entries.push_back(entry);
    if (entry.comp_method == ZIP_CM_STORE) continue;
    unpacked += std::min(entry.size, kMostUnpackedBytes + 1);
    if (unpacked > kMostUnpackedBytes)
      fail("would unpack to more than the limit of {}", format_bytes(kMostUnpackedBytes));
  }
  if (unpacked > kMostRepeatedUnpacking && unpacked / kMostUnpackedRatio > file_size) {
    fail("would unpack to {}, more than the limit of {} times its size", format_bytes(unpacked),
         kMostUnpackedRatio);
  }
  return entries;
}

std::vector<Array> read_npz(const fs::path& path) {
  const Archive archive = open_archive(path, ZIP_RDONLY);
  std::vector<Array> arrays;
  for (const zip_stat_t& entry : array_entries(archive.get(), fs::file_size(path))) {
    std::string name = entry.name;
    name.resize(name.size() - 4);
    try {
      arrays.push_back(decode_npy(entry_contents(path, entry)));
    } catch (const FileError&) {
      throw;
    } catch (const Error& error) {
      fail("its array '{}' {}", name, error.what());
    }
    arrays.back().name = std::move(name);
  }
  if (arrays.empty()) fail("has no NumPy array in it");
  return arrays;
}

/// A Buffer as one of libzip's sources. Exceptions cannot pass through C, so it keeps them.
struct EntrySource {
  Buffer contents;
  uint64_t position = 0;
  std::exception_ptr failure;

  static int64_t serve(void* self, void* data, uint64_t length, zip_source_cmd_t command) {
    auto& source = *static_cast<EntrySource*>(self);
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = source.contents.size();
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_READ:
        length = std::min(length, source.contents.size() - source.position);
        try {
          source.contents.read(source.position, {static_cast<std::byte*>(data), length});
        } catch (...) {
          source.failure = std::current_exception();
          return -1;
        }
        source.position += length;
        return static_cast<int64_t>(length);
      default: return 0;
    }
  }
};

}  // namespace

Buffer joined(std::vector<Buffer> parts) {
  std::vector<uint64_t> starts{0};
  for (const Buffer& part : parts) starts.push_back(starts.back() + part.size());
  const uint64_t size = starts.back();
  return {size, [parts = std::move(parts), starts = std::move(starts)](uint64_t offset,
                                                                       std::span<std::byte> out) {
            while (!out.empty()) {
              const size_t i = std::ranges::upper_bound(starts, offset) - starts.begin() - 1;
              const size_t length = std::min(out.size(), starts[i + 1] - offset);
              parts[i].read(offset - starts[i], out.first(length));
              offset += length;
              out = out.subspan(length);
            }
          }};
}

Buffer in_pieces(uint64_t count, uint64_t size, std::function<Bytes(uint64_t)> make) {
  return {count * size, [size, make = std::move(make)](uint64_t offset, std::span<std::byte> out) {
            while (!out.empty()) {
              const Bytes piece = make(offset / size);
              const size_t length = std::min(out.size(), size - offset % size);
              std::ranges::copy(std::span(piece).subspan(offset % size, length), out.begin());
              offset += length;
              out = out.subspan(length);
            }
          }};
}

Buffer contents_on_demand(const fs::path& path) {
  return {InputFile(path).size(),
          [path](uint64_t offset, std::span<std::byte> out) { InputFile(path).read(offset, out); }};
}

std::vector<Array> read_arrays(const fs::path& path) {
  return about_file(path, [&]() -> std::vector<Array> {
    const Buffer contents = contents_on_demand(path);
    std::string start(std::min<uint64_t>(contents.size(), kNpyMagic.size()), '\0');
    contents.read(0, std::as_writable_bytes(std::span(start)));
    if (start.starts_with("PK")) return read_npz(path);
    if (start.starts_with(kNpyMagic)) return {decode_npy(contents)};
    fail("is not a NumPy .npy or .npz file{}",
         kind_by_name(path) ? "" : ", nor named like a table, a raw file, sound or a photo");
  });
}

void write_npz(const fs::path& path, const std::vector<Array>& arrays) {
  constexpr uint16_t kFirstOfJanuary1980 = 0x21;
  std::list<EntrySource> sources;
  Archive archive = open_archive(path, ZIP_CREATE | ZIP_TRUNCATE);
  const auto refuse = [&] {
    for (const EntrySource& source : sources) {
      if (source.failure) std::rethrow_exception(source.failure);
    }
    throw FileError(path, fmt::format("cannot be written: {}", zip_strerror(archive.get())));
  };
  for (const Array& array : arrays) {
    sources.push_back({encode_npy(array)});
    zip_source_t* source = zip_source_function(archive.get(), EntrySource::serve, &sources.back());
    const int64_t index = zip_file_add(archive.get(), (array.name + ".npy").c_str(), source, 0);
    if (index < 0) {
      zip_source_free(source);
      refuse();
    }
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
    zip_file_set_dostime(archive.get(), index, 0, kFirstOfJanuary1980, 0);
  }
  // libzip writes to a temporary file beside `path`, and renames it.
  if (zip_close(archive.get()) != 0) refuse();
  std::ignore = archive.release();
}

}  // namespace ql
