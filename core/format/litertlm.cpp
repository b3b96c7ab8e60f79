// The file starts with "LITERTLM", three 32-bit version numbers, four bytes of padding and the
// 64-bit offset at which the header ends. The rest of the header is a flatbuffer:
//
//   root     { system metadata, { sections: [section] } }
//   section  { items: [item], begin: uint64, end: uint64, type: uint8 }
//   item     { key: string, value type: uint8, value: { value } }

#include "core/format/litertlm.h"

#include <flatbuffers/flatbuffers.h>

#include <array>
#include <cstring>

#include "core/format/tflite.h"
#include "core/support/error.h"
#include "core/support/input_file.h"
#include "core/support/output_file.h"
#include "core/support/text.h"

namespace ql {
namespace {

using flatbuffers::Table;

constexpr std::string_view kBundleMagic = "LITERTLM";
constexpr size_t kPreambleBytes = 32;
constexpr uint64_t kMostHeaderBytes = 64 << 20;
/// Runtimes map sections into memory, so each starts on a multiple of this.
constexpr uint64_t kSectionAlignment = 16 << 10;
constexpr uint8_t kModelSection = 3;
constexpr uint8_t kStringValue = 9;

/// Reads fields by their number, and throws where the header points outside itself.
class HeaderReader {
 public:
  explicit HeaderReader(const Bytes& header)
      : file_start_(reinterpret_cast<const uint8_t*>(header.data())),
        start_(file_start_ + kPreambleBytes),
        verifier_(start_, header.size() - kPreambleBytes) {}

  std::vector<Bundle::Section> sections() {
    expect(verifier_.VerifyOffset(0) != 0);
    const Table* list = child(checked(flatbuffers::GetRoot<Table>(start_)), 1);
    std::vector<Bundle::Section> found;
    for (const Table* stored : children(list, 0)) {
      Bundle::Section& section = found.emplace_back();
      section = {.type = number<uint8_t>(stored, 3),
                 .begin = number<uint64_t>(stored, 1),
                 .end = number<uint64_t>(stored, 2)};
      expect(section.begin > 0 && section.end > 0);
      section.begin_field = stored->GetAddressOf(slot(1)) - file_start_;
      section.end_field = stored->GetAddressOf(slot(2)) - file_start_;
      for (const Table* item : children(stored, 0)) {
        if (text(item, 0) == "model_type" && number<uint8_t>(item, 1) == kStringValue)
          section.model_type = text(child(item, 2), 0);
      }
    }
    return found;
  }

 private:
  static void expect(bool sound) {
    if (!sound) fail("is damaged: the header of the bundle cannot be read");
  }
  static flatbuffers::voffset_t slot(flatbuffers::voffset_t field) {
    return flatbuffers::FieldIndexToOffset(field);
  }

  const Table* checked(const Table* table) {
    expect(table != nullptr && table->VerifyTableStart(verifier_) && verifier_.EndTable());
    return table;
  }

  template <class T>
  T number(const Table* table, flatbuffers::voffset_t field) {
    expect(table->VerifyField<T>(verifier_, slot(field), sizeof(T)));
    return table->GetField<T>(slot(field), 0);
  }

  template <class T>
  const T* pointer(const Table* table, flatbuffers::voffset_t field) {
    expect(table->VerifyOffset(verifier_, slot(field)));
    return table->GetPointer<const T*>(slot(field));
  }

  const Table* child(const Table* table, flatbuffers::voffset_t field) {
    return checked(pointer<Table>(table, field));
  }

  std::string text(const Table* table, flatbuffers::voffset_t field) {
    const auto* stored = pointer<flatbuffers::String>(table, field);
    expect(verifier_.VerifyString(stored) && (stored == nullptr || stored->size() < 4096));
    return stored == nullptr ? "" : stored->str();
  }

  std::vector<const Table*> children(const Table* table, flatbuffers::voffset_t field) {
    const auto* list = pointer<flatbuffers::Vector<flatbuffers::Offset<Table>>>(table, field);
    expect(verifier_.VerifyVector(list));
    std::vector<const Table*> tables(flatbuffers::VectorLength(list));
    for (uint32_t i = 0; i < tables.size(); ++i) tables[i] = checked(list->Get(i));
    return tables;
  }

  const uint8_t* file_start_;
  const uint8_t* start_;
  flatbuffers::Verifier verifier_;
};

bool starts_like_bundle(const InputFile& file) {
  std::string start(std::min<uint64_t>(file.size(), kBundleMagic.size()), '\0');
  file.read(0, std::as_writable_bytes(std::span(start)));
  return start == kBundleMagic;
}

void read_header(Bundle& bundle) {
  struct Preamble {
    std::array<char, 8> magic;
    std::array<uint32_t, 4> version;
    uint64_t header_end;
  } preamble{};
  static_assert(sizeof(preamble) == kPreambleBytes);
  if (!starts_like_bundle(*bundle.file)) fail("is not a .litertlm bundle");
  bundle.file->read(0, std::as_writable_bytes(std::span(&preamble, 1)));
  bundle.version = fmt::to_string(fmt::join(std::span(preamble.version).first(3), "."));
  if (preamble.version[0] != 1)
    fail("is a bundle of version {}, and this program reads version 1", bundle.version);
  if (preamble.header_end < kPreambleBytes + 8 || preamble.header_end > kMostHeaderBytes)
    fail("is damaged: the header of the bundle ends at {}", preamble.header_end);
  bundle.header.resize(preamble.header_end);
  bundle.file->read(0, bundle.header);
  bundle.sections = HeaderReader(bundle.header).sections();
  for (const Bundle::Section& section : bundle.sections) {
    if (section.begin < preamble.header_end || section.begin > section.end ||
        section.end > bundle.file->size()) {
      fail("is damaged or cut short: it has {} bytes, but a section from {} to {}",
           bundle.file->size(), section.begin, section.end);
    }
  }
}

uint64_t copy_section(const Bundle& bundle, const Bundle::Section& section, const OutputFile& file,
                      uint64_t start, const Progress& progress) {
  const uint64_t size = section.end - section.begin;
  Bytes piece;
  for (uint64_t done = 0; done < size; done += piece.size()) {
    progress.check();
    piece.resize(std::min<uint64_t>(size - done, 1 << 20));
    bundle.file->read(section.begin + done, piece);
    file.write_at(start + done, piece);
  }
  return size;
}

}  // namespace

bool Bundle::Section::is_model() const { return type == kModelSection; }

std::string Bundle::Section::kind() const {
  constexpr auto kKinds = std::to_array<std::string_view>(
      {"", "binary data", "", "model", "SentencePiece tokenizer", "LLM metadata",
       "Hugging Face tokenizer", "weights", "embedding metadata", "executor metadata",
       "speech synthesis metadata", "speech recognition metadata"});
  if (type >= kKinds.size() || kKinds[type].empty()) return fmt::format("type {}", type);
  return std::string(kKinds[type]);
}

std::vector<size_t> Bundle::models() const {
  std::vector<size_t> found;
  for (size_t i = 0; i < sections.size(); ++i) {
    if (sections[i].is_model()) found.push_back(i);
  }
  return found;
}

std::string Bundle::name_of(size_t section) const {
  const std::string& type = sections[section].model_type;
  const auto alike = [&](const Section& each) {
    return each.is_model() && each.model_type == type;
  };
  const bool unique = std::ranges::count_if(sections, alike) == 1;
  return unique && !type.empty() && type.find_first_of("#/") == std::string::npos
             ? type
             : std::to_string(section);
}

std::filesystem::path Bundle::path_of(size_t section) const {
  return file->path().string() + '#' + name_of(section);
}

Model Bundle::read_model(size_t section) const {
  const Section& stored = sections.at(section);
  return read_tflite(
      std::make_shared<const InputFile>(*file, stored.begin, stored.end - stored.begin));
}

bool is_bundle(const std::filesystem::path& path) {
  try {
    return starts_like_bundle(InputFile(path));
  } catch (const FileError&) {
    return false;
  }
}

Bundle read_bundle(const std::filesystem::path& path) {
  Bundle bundle = {std::make_shared<const InputFile>(path)};
  about_file(path, [&] { read_header(bundle); });
  return bundle;
}

Model read_bundled_model(const std::filesystem::path& path, const std::string& name) {
  const Bundle bundle = read_bundle(path);
  const std::vector<size_t> models = bundle.models();
  if (models.empty()) throw FileError(path, "is a .litertlm bundle without a model");
  std::vector<std::string> names;
  for (const size_t section : models) {
    names.push_back(bundle.name_of(section));
    if (name == names.back() || name == std::to_string(section) ||
        (name.empty() && models.size() == 1)) {
      return bundle.read_model(section);
    }
  }
  throw FileError(path,
                  fmt::format("is a .litertlm bundle of {}; name one by adding #{} to the path",
                              count_of(std::ssize(models), "model"),
                              printable(fmt::to_string(fmt::join(names, " or #")))));
}

uint64_t write_bundle(const Bundle& bundle, const std::map<size_t, Model>& models,
                      const std::filesystem::path& path, Progress& progress) {
  OutputFile file(path);
  Bytes header = bundle.header;
  uint64_t end = header.size();
  for (size_t i = 0; i < bundle.sections.size(); ++i) {
    const Bundle::Section& section = bundle.sections[i];
    const uint64_t begin = (end + kSectionAlignment - 1) / kSectionAlignment * kSectionAlignment;
    // An empty last section must lie within the file too.
    file.write_at(end, Bytes(begin - end));
    end = begin + (models.contains(i) ? write_tflite(models.at(i), file, begin, progress)
                                      : copy_section(bundle, section, file, begin, progress));
    std::memcpy(&header[section.begin_field], &begin, sizeof(begin));
    std::memcpy(&header[section.end_field], &end, sizeof(end));
  }
  file.write_at(0, header);
  file.commit();
  return end;
}

}  // namespace ql
