#pragma once

namespace ql {

/// Hands freed memory back to the system now, for when a stage has freed much in small pieces
/// that the next one cannot use.
void release_free_memory();

}  // namespace ql
