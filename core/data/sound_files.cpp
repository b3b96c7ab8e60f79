#include "core/data/sound_files.h"

#include <sndfile.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <mutex>
#include <numeric>

#include "core/runtime/conversion.h"
#include "core/support/input_file.h"
#include "core/support/text.h"

namespace ql {
namespace {

/// A longer axis is time, or the bins of a spectrum.
constexpr int32_t kMostSoundChannels = 8;

class SoundFile {
 public:
  explicit SoundFile(const std::filesystem::path& path) : path_(path) {
    const uint64_t size = InputFile(path).size();
    // libsndfile keeps the cause of a failed opening in one place for all threads.
    static std::mutex opening;
    const std::lock_guard lock(opening);
    file_.reset(sf_open(path.c_str(), SFM_READ, &info_));
    if (!file_) {
      std::string cause = sf_strerror(nullptr);
      if (cause.ends_with('.')) cause.pop_back();
      throw FileError(path, "cannot be read as sound: " + cause);
    }
    if (stated_size() > size) throw FileError(path, "is cut short");
  }

  const SF_INFO& info() const { return info_; }

  /// Interleaved values from -1 to 1, with silence past the end.
  std::vector<float> read(int64_t first, int64_t count) {
    std::vector<float> values(count * info_.channels);
    count = std::min(count, info_.frames - first);
    if (sf_seek(file_.get(), first, SEEK_SET) != first ||
        sf_readf_float(file_.get(), values.data(), count) != count) {
      throw FileError(path_, "is damaged or cut short");
    }
    return values;
  }

 private:
  /// The least that a WAV file's header promises; libsndfile takes whatever is there.
  uint64_t stated_size() const {
    constexpr uint64_t kLeastHeaderBytes = 44;
    // Programs that write to a pipe cannot know the length, and state about the largest.
    constexpr uint32_t kLeastPlaceholder = 0x7fff0000;
    SF_CHUNK_INFO data = {.id = "data", .id_size = 4};
    const SF_CHUNK_ITERATOR* chunk = sf_get_chunk_iterator(file_.get(), &data);
    if (chunk == nullptr || sf_get_chunk_size(chunk, &data) != SF_ERR_NO_ERROR) return 0;
    return data.datalen < kLeastPlaceholder ? kLeastHeaderBytes + data.datalen : 0;
  }

  std::filesystem::path path_;
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, decltype(&sf_close)> file_{nullptr, sf_close};
};

struct Waveform {
  Shape shape;
  int32_t length = 0;
  int32_t channels = 1;
  /// Channels come before time.
  bool planar = false;
};

Waveform waveform_of(const Tensor& input, int64_t file_length) {
  Waveform wave{input.declared_shape()};
  Shape& shape = wave.shape;
  const auto is_time = [](int32_t length) { return length < 0 || length > kMostSoundChannels; };
  if (std::ranges::count_if(shape, is_time) > 1 && shape.front() < 0) shape.front() = 1;
  const auto time = std::ranges::find_if(shape, is_time);
  const bool fits = std::ranges::count_if(shape, is_time) == 1 &&
                    std::ssize(shape) - std::ranges::count(shape, 1) <= 2 &&
                    std::ranges::count(shape, 0) == 0;
  if (!fits || !(holds_reals(input) || input.type == DataType::INT16)) {
    fail(
        "holds sound, but the input '{}' takes {} of shape {}, which is no waveform; save the "
        "features that it takes as .npy",
        input.name, type_name(input.type), format_shape(input.declared_shape()));
  }
  if (*time < 0) *time = to_shape(std::array{file_length}).front();
  wave.length = *time;
  wave.channels = static_cast<int32_t>(element_count(shape) / wave.length);
  wave.planar = std::any_of(shape.begin(), time, [](int32_t length) { return length > 1; });
  return wave;
}

void check_rate(const std::filesystem::path& file, int rate, const DataForm& form) {
  if (!form.sample_rate) {
    throw DataQuestion(file, {fmt::format("has {} Hz, and the model does not say whether it takes "
                                          "a waveform at that rate",
                                          rate),
                              "sample-rate",
                              {{fmt::format("It takes {} Hz", rate), std::to_string(rate)}}});
  }
  if (rate != *form.sample_rate)
    fail("has {} Hz, but the model takes {} Hz; resample it first", rate, *form.sample_rate);
}

void check_channels(const std::filesystem::path& file, int channels, const Waveform& wave,
                    const DataForm& form) {
  if (channels == wave.channels) return;
  const std::string mismatch =
      fmt::format("has {}, but the model takes {}", count_of(channels, "channel"), wave.channels);
  if (wave.channels > 1) throw Error(mismatch);
  if (form.channel) return;
  throw DataQuestion(
      file,
      {mismatch,
       "channel",
       {{"Mix them", "mix"}, {"Take the left one", "left"}, {"Take the right one", "right"}}});
}

Bytes frame_for(const Waveform& wave, const std::vector<float>& stored, DataForm::Channel choice,
                float scale, bool whole_numbers) {
  const int64_t channels = std::ssize(stored) / wave.length;
  Bytes frame(element_count(wave.shape) * sizeof(float));
  for (int64_t time = 0; time < wave.length; ++time) {
    const auto now = std::span(stored).subspan(time * channels, channels);
    for (int64_t channel = 0; channel < wave.channels; ++channel) {
      float value = now[channel];
      if (channels != wave.channels && choice == DataForm::Channel::kRight) value = now[1];
      if (channels != wave.channels && choice == DataForm::Channel::kMix)
        value = std::accumulate(now.begin(), now.end(), 0.0F) / static_cast<float>(channels);
      value *= scale;
      if (whole_numbers) value = std::clamp(std::nearbyint(value), -32768.0F, 32767.0F);
      const int64_t at =
          wave.planar ? channel * wave.length + time : time * wave.channels + channel;
      std::memcpy(&frame[at * sizeof(float)], &value, sizeof(float));
    }
  }
  return frame;
}

}  // namespace

Array read_sound(const std::filesystem::path& file, const Tensor& input, const DataForm& form) {
  const SF_INFO info = SoundFile(file).info();
  if (info.frames <= 0) fail("has no sound in it");
  if (info.frames == SF_COUNT_MAX) fail("is damaged or cut short");
  const Waveform wave = waveform_of(input, info.frames);
  check_rate(file, info.samplerate, form);
  check_channels(file, info.channels, wave, form);
  const int64_t stored_bytes = int64_t{wave.length} * info.channels * sizeof(float);
  if (stored_bytes > Value::kMostBytes) fail("would take {} a frame", format_bytes(stored_bytes));

  const int64_t hop = form.hop.value_or(wave.length);
  const int64_t count = 1 + std::max<int64_t>(info.frames - wave.length, 0) / hop;
  const bool whole_numbers = !holds_reals(input);
  const auto scale = static_cast<float>(form.full_scale.value_or(whole_numbers ? 32768 : 1));
  const auto make = [=](uint64_t index) {
    SoundFile sound(file);
    if (sound.info().frames != info.frames || sound.info().channels != info.channels)
      throw FileError(file, "was changed by another program while it was in use");
    return frame_for(wave, sound.read(static_cast<int64_t>(index) * hop, wave.length),
                     form.channel.value_or(DataForm::Channel::kMix), scale, whole_numbers);
  };
  Shape shape = wave.shape;
  shape.insert(shape.begin(), to_shape(std::array{count}).front());
  if (static_cast<double>(count) * static_cast<double>(stored_bytes) > 0x1p60) fail("is too long");
  return {.shape = shape,
          .bytes = in_pieces(count, element_count(wave.shape) * sizeof(float), make)};
}

}  // namespace ql
