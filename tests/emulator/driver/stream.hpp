#pragma once

#include <functional>
#include <list>
#include <memory>
#include <vector>

#include "emulator/driver/call.hpp"

namespace ingot::emulator {

/// Ingot's graphs are chains, so the nodes run in the order in which they were added.
struct Graph {
  struct Node {
    /// It is told whether it may overlap the node before it.
    std::function<void(bool is_dependent)> run;
    enum class Edge { none, full, programmatic } edge_from_previous = Edge::none;
    /// In an executable graph, this is the node that it was copied from.
    const Node* original = nullptr;
  };

  std::list<Node> nodes;
  std::vector<std::shared_ptr<void>> owned;
};

/// Does the work at once, unless the stream is capturing.
void submit(Handle stream, std::function<void()> work);
/// Gives null unless the stream is capturing.
Graph* capture_of(Handle stream);
/// Refuses a call that waits for the whole device, if that would spoil a capture.
void forbid_during_capture();

}  // namespace ingot::emulator
