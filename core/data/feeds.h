#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/data/entry_points.h"
#include "core/data/samples.h"

// A model does not say which outputs come back as inputs, but names and shapes mostly do.

namespace ql {

/// A port's name without words such as "in", "out", "past" and "present"; empty unless it speaks of
/// state.
std::string state_name(std::string_view name);

/// The outputs that are likely to be the next step's inputs. One input is always left for data.
std::vector<Feed> suggest_feeds(const Model& model, const EntryPoint& entry);

/// "OUTPUT=INPUT", as SampleOptions takes it.
std::string format_feed(const EntryPoint& entry, Feed feed);

/// Nothing if the entry point lacks those ports. Throws Error for text of another form.
std::optional<Feed> find_feed(const EntryPoint& entry, std::string_view text);

/// "--feed OUTPUT=INPUT" for each.
std::string feed_options(const EntryPoint& entry, const std::vector<Feed>& feeds);

}  // namespace ql
