// Streams, their capture, and events. All work is done by the time that the call which enqueues it returns.
#include "emulator/driver/stream.hpp"

#include <algorithm>
#include <chrono>
#include <map>
#include <thread>
#include <utility>

namespace ingot::emulator {
namespace {

enum class CaptureMode : int { global, thread_local_only, relaxed };

struct Capture {
  Graph* graph;
  CaptureMode mode;
  std::thread::id thread = std::this_thread::get_id();
};

/// They are found by their stream.
std::map<Handle, Capture>& captures = *new std::map<Handle, Capture>;
thread_local CaptureMode own_capture_mode = CaptureMode::global;

using Event = std::chrono::steady_clock::time_point;

/// The caller's reference to a user object.
using UserObject = std::shared_ptr<void>;

}  // namespace

Graph* capture_of(Handle stream) {
  const auto found = captures.find(stream);
  return found == captures.end() ? nullptr : found->second.graph;
}

void submit(Handle stream, std::function<void()> work) {
  Graph* graph = capture_of(stream);
  if (graph == nullptr) return work();
  graph->nodes.push_back({[work = std::move(work)](bool) { work(); }, Graph::Node::Edge::full});
}

void forbid_during_capture() {
  for (const auto& [stream, capture] : captures) {
    const bool is_own = capture.thread == std::this_thread::get_id();
    const bool forbids = is_own ? capture.mode != CaptureMode::relaxed && own_capture_mode != CaptureMode::relaxed
                                : capture.mode == CaptureMode::global && own_capture_mode == CaptureMode::global;
    insist(!forbids, Result::stream_capture_unsupported, "that is not allowed while a stream is capturing");
  }
}

extern "C" {

Result cuStreamCreate(Handle* stream, unsigned /*flags*/) {
  return in_context([&] { *stream = new char; });
}

Result cuStreamDestroy_v2(Handle stream) {
  delete static_cast<char*>(stream);
  return Result::success;
}

Result cuStreamSynchronize(Handle stream) {
  return in_context([&] {
    insist(capture_of(stream) == nullptr, Result::stream_capture_unsupported,
           "a capturing stream cannot be waited for");
  });
}

Result cuCtxSynchronize() {
  return in_context(
      [] { insist(captures.empty(), Result::stream_capture_unsupported, "a capturing stream cannot be waited for"); });
}

Result cuStreamBeginCapture_v2(Handle stream, CaptureMode mode) {
  return in_context([&] { captures[stream] = {new Graph, mode}; });
}

Result cuStreamEndCapture(Handle stream, Graph** graph) {
  return in_context([&] {
    *graph = capture_of(stream);
    insist(captures.erase(stream) == 1, Result::invalid_value, "the stream is not capturing");
  });
}

Result cuStreamIsCapturing(Handle stream, int* status) {
  return in_context([&] { *status = capture_of(stream) != nullptr; });
}

Result cuStreamGetCaptureInfo_v2(Handle stream, int* status, uint64_t* id, Graph** graph, const Handle** /*nodes*/,
                                 size_t* node_count) {
  return in_context([&] {
    *status = capture_of(stream) != nullptr;
    if (id != nullptr) *id = reinterpret_cast<uintptr_t>(capture_of(stream));
    if (graph != nullptr) *graph = capture_of(stream);
    if (node_count != nullptr) *node_count = 0;
  });
}

Result cuThreadExchangeStreamCaptureMode(CaptureMode* mode) {
  std::swap(*mode, own_capture_mode);
  return Result::success;
}

Result cuUserObjectCreate(UserObject** object, void* data, void (*destroy)(void*), unsigned references,
                          unsigned /*flags*/) {
  return in_context([&] {
    insist(references == 1, Result::invalid_value, "user objects are emulated with one reference only");
    *object = new UserObject(data, destroy);
  });
}

Result cuUserObjectRelease(UserObject* object, unsigned /*count*/) {
  delete object;
  return Result::success;
}

Result cuGraphRetainUserObject(Graph* graph, UserObject* object, unsigned /*count*/, unsigned moves) {
  return in_context([&] {
    graph->owned.push_back(*object);
    if (moves != 0) delete object;
  });
}

Result cuEventCreate(Event** event, unsigned /*flags*/) {
  return in_context([&] { *event = new Event; });
}

Result cuEventDestroy_v2(Event* event) {
  delete event;
  return Result::success;
}

Result cuEventRecord(Event* event, Handle /*stream*/) {
  return in_context([&] { *event = Event::clock::now(); });
}

Result cuEventSynchronize(Event* /*event*/) { return Result::success; }
Result cuEventQuery(Event* /*event*/) { return Result::success; }
Result cuStreamWaitEvent(Handle /*stream*/, Event* /*event*/, unsigned /*flags*/) { return Result::success; }

Result cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  *milliseconds = std::chrono::duration<float, std::milli>(*end - *start).count();
  return Result::success;
}
}

}  // namespace ingot::emulator
