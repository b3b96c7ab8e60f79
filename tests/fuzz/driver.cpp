// libFuzzer's entry points. QUANTLOUPE_FUZZ_READER names the reader, and QUANTLOUPE_FUZZ_SCRATCH a
// folder that is this process's alone; tests/fuzz/fuzz.py sets both.

#include <zlib.h>

#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "core/support/parallel.h"
#include "tests/fuzz/readers.h"

namespace {

const ql::fuzz::Reader* chosen_reader = nullptr;
const char* scratch_folder = nullptr;

/// Gives each stored entry of a zip the checksum of what it holds now. Without that, nearly every
/// change to an array would be caught by libzip, and none would reach our code.
void repair_checksums(std::span<uint8_t> zip) {
  const auto number = [&](size_t at, size_t bytes) {
    size_t value = 0;
    if (at + bytes <= zip.size()) std::memcpy(&value, &zip[at], bytes);
    return value;
  };
  // The positions of fields are those of PKWARE's APPNOTE, sections 4.3.7 and 4.3.12.
  for (size_t entry = 0; entry + 46 <= zip.size(); ++entry) {
    if (number(entry, 4) != 0x02014b50 || number(entry + 10, 2) != 0) continue;
    const size_t header = number(entry + 42, 4);
    const size_t data = header + 30 + number(header + 26, 2) + number(header + 28, 2);
    const size_t size = number(entry + 20, 4);
    if (data + size > entry) continue;
    const auto checksum = static_cast<uint32_t>(crc32_z(0, &zip[data], size));
    std::memcpy(&zip[entry + 16], &checksum, 4);
    std::memcpy(&zip[header + 14], &checksum, 4);
  }
}

}  // namespace

extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* name = std::getenv("QUANTLOUPE_FUZZ_READER");
  chosen_reader = ql::fuzz::find_reader(name != nullptr ? name : "");
  scratch_folder = std::getenv("QUANTLOUPE_FUZZ_SCRATCH");
  if (chosen_reader == nullptr || scratch_folder == nullptr) {
    throw std::invalid_argument("run this through ./dev fuzz");
  }
  ql::set_thread_limit(1);
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  // Binary formats are full of offsets, which a change of length breaks all at once. So most
  // changes to them are made in place, within a few bytes.
  const bool binary = std::memchr(data, 0, size) != nullptr;
  if (binary && size > 32 && seed % 4 != 0) {
    LLVMFuzzerMutate(data + seed / 4 % (size - 16) / 4 * 4, 16, 16);
  } else {
    size = LLVMFuzzerMutate(data, size, most);
  }
  if (size > 2 && data[0] == 'P' && data[1] == 'K' && seed % 17 != 0)
    repair_checksums({data, size});
  return size;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ql::fuzz::try_file(*chosen_reader, {reinterpret_cast<const char*>(data), size}, scratch_folder);
  return 0;
}

}  // extern "C"
