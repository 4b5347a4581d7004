#include "triton/batch_instance.hpp"

#include <algorithm>

namespace ingot::integrations::triton {
namespace {

/// Whether their inputs differ only in the first size. The server sees to that, unless told to allow ragged batches.
bool can_join(const Request& a, const Request& b) {
  return std::ranges::equal(a.inputs(), b.inputs(), [](const Input& x, const Input& y) {
    return !x.shape.empty() && std::equal(x.shape.begin() + 1, x.shape.end(), y.shape.begin() + 1);
  });
}

}  // namespace

BatchInstance::BatchInstance(TRITONBACKEND_ModelInstance* handle, Model& model, Device device)
    : handle_(handle),
      model_(model),
      device_(device),
      runner_(model.engine_on(device), device, model.log()),
      gatherers_(model.ports().inputs.size(), Gatherer(device)),
      scatterer_(device) {}

void BatchInstance::execute(std::vector<Request> requests) noexcept {
  std::vector<Request*> waiting;
  for (Request& request : requests) {
    const Failure failure = own(guard([&] { request.read(model_.ports()); }));
    failure ? request.refuse(failure) : waiting.push_back(&request);
  }
  for (auto first = waiting.begin(); first != waiting.end();) {
    const auto joins = [&](const Request* other) { return model_.joins_requests() && can_join(**first, *other); };
    const auto last = std::stable_partition(first + 1, waiting.end(), joins);
    serve({first, last});
    first = last;
  }
}

void BatchInstance::serve(Batch batch) {
  Times times;
  std::vector<Response> responses;
  if (const Failure failure = own(guard([&] { responses = run(batch, times); }))) {
    // No copy may still be reading a request when that is released.
    warn_if(guard([&] { device_.wait(); }));
    if (batch.size() == 1) return batch[0]->refuse(failure);
    // A failure does not say whose it is, so each half is tried alone.
    serve(batch.first(batch.size() / 2));
    return serve(batch.subspan(batch.size() / 2));
  }
  times.end = now();
  warn_if(TRITONBACKEND_ModelInstanceReportBatchStatistics(handle_, rows_in(batch), times.start, times.compute_start,
                                                           times.compute_end, times.end));
  for (size_t index = 0; index < batch.size(); ++index) batch[index]->finish(std::move(responses[index]), times);
}

std::vector<Response> BatchInstance::run(Batch batch, Times& times) {
  std::vector<const void*> inputs;
  for (size_t input = 0; input < gatherers_.size(); ++input) inputs.push_back(gather_input(input, batch));
  const std::vector<void*> outputs(model_.ports().outputs.size());
  times.compute_start = now();
  runner_.context().execute(inputs, outputs, device_.is_gpu() ? thread_stream : nullptr);
  times.compute_end = now();

  std::vector<Response> responses;
  for (const Request* request : batch) responses.push_back(request->respond());
  try {
    for (size_t output = 0; output < outputs.size(); ++output) scatter_output(output, batch, responses);
  } catch (...) {
    // Nor may one still be writing a response when that is deleted.
    device_.wait();
    throw;
  }
  device_.wait();
  return responses;
}

const void* BatchInstance::gather_input(size_t input, Batch batch) {
  Shape shape = batch[0]->inputs()[input].shape;
  std::vector<Piece<const std::byte>> pieces;
  for (const Request* request : batch) {
    const Input& part = request->inputs()[input];
    pieces.insert(pieces.end(), part.pieces.begin(), part.pieces.end());
    if (request != batch[0]) shape[0] += part.shape[0];
  }
  runner_.context().set_input_shape(input, shape);
  return gatherers_[input].gather(pieces);
}

void BatchInstance::scatter_output(size_t output, Batch batch, std::vector<Response>& responses) {
  if (std::ranges::none_of(batch, [&](const Request* request) { return request->wants(output); })) return;
  const Port& port = model_.ports().outputs[output];
  const Buffer& whole = runner_.staged(output);
  Shape shape = runner_.context().output_shape(output);
  const int64_t rows = rows_in(batch);
  if (model_.has_batches() && (shape.empty() || shape[0] != rows)) {
    fail("output ", quote(port.name), " is ", shape_text(shape), " for a batch of ", rows,
         ", so its first axis is not the batch: set max_batch_size to 0");
  }

  scatterer_.begin(whole);
  size_t offset = 0;
  for (size_t index = 0; index < batch.size(); ++index) {
    const int64_t own_rows = rows_in(batch.subspan(index, 1));
    if (model_.has_batches()) shape[0] = own_rows;
    if (batch[index]->wants(output)) scatterer_.copy(offset, responses[index].add_output(port, shape));
    if (own_rows > 0) offset += whole.size() / rows * own_rows;
  }
}

int64_t BatchInstance::rows_in(Batch batch) const {
  if (!model_.has_batches() || gatherers_.empty()) return std::ssize(batch);
  int64_t rows = 0;
  for (const Request* request : batch) rows += request->inputs()[0].shape.at(0);
  return rows;
}

}  // namespace ingot::integrations::triton
