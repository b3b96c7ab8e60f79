#include "core/algorithms/lazy_map.h"

#include <cstring>

#include "core/model/channel_summary.h"

namespace ql {

Buffer lazy_map(Buffer floats, Packet packet, uint64_t size, Conversion convert) {
  return {size, [floats = std::move(floats), packet, convert = std::move(convert)](
                    uint64_t offset, std::span<std::byte> out) {
            const auto from = static_cast<int64_t>(offset);
            const int64_t to = from + std::ssize(out);
            const auto count = static_cast<int64_t>(floats.size() / sizeof(float));
            const int64_t begin = from / packet.bytes * packet.elements;
            const int64_t end =
                std::min(count, (to + packet.bytes - 1) / packet.bytes * packet.elements);
            for_each_tile(
                floats, begin, end, packet.elements, [&](int64_t first, std::span<float> values) {
                  const int64_t start = first / packet.elements * packet.bytes;
                  const int64_t length =
                      (std::ssize(values) + packet.elements - 1) / packet.elements * packet.bytes;
                  if (start >= from && start + length <= to)
                    return convert(first, values, out.data() + (start - from));
                  Bytes whole(length);
                  convert(first, values, whole.data());
                  const int64_t low = std::max(start, from);
                  std::memcpy(out.data() + (low - from), whole.data() + (low - start),
                              std::min(start + length, to) - low);
                });
          }};
}

Buffer lazy_update(Buffer floats, int64_t row, std::function<void(std::span<float>)> update) {
  const uint64_t size = floats.size();
  const int64_t row_bytes = row * int64_t{sizeof(float)};
  Buffer copied = lazy_map(floats, {row, row_bytes}, size,
                           [update](int64_t, std::span<float> rows, std::byte* out) {
                             update(rows);
                             std::memcpy(out, rows.data(), rows.size_bytes());
                           });
  return {size, [floats = std::move(floats), row_bytes, update = std::move(update),
                 copied = std::move(copied)](uint64_t offset, std::span<std::byte> out) {
            if (offset % row_bytes != 0 || out.size() % row_bytes != 0 ||
                reinterpret_cast<uintptr_t>(out.data()) % alignof(float) != 0) {
              return copied.read(offset, out);
            }
            floats.read(offset, out);
            update({reinterpret_cast<float*>(out.data()), out.size() / sizeof(float)});
          }};
}

}  // namespace ql
