#include "engine/file/engine_file.hpp"

#include <algorithm>

#include "engine/engine.hpp"
#include "engine/file/graph_codec.hpp"
#include "engine/file/index_checks.hpp"
#include "engine/file/plan_checks.hpp"
#include "engine/file/plan_codec.hpp"
#include "passes/precision/layer_precisions.hpp"

namespace ingot {
namespace {

std::string encode_hint(const Bindings& hint) {
  MessageWriter message;
  for (const auto& [name, value] : hint) message.bytes(1, MessageWriter().bytes(1, name).integer(2, value).take());
  return message.take();
}

Bindings decode_hint(std::string_view data) {
  Bindings hint;
  for (const std::string_view stored : FileMessage(data).repeated(1)) {
    const FileMessage symbol(stored);
    hint.emplace(symbol.bytes(1), symbol.integer(2));
  }
  return hint;
}

std::string encode_source(const ModelSource& source, BlobTable& blobs) {
  const auto blob = [&](const SharedBytes& file) { return static_cast<int64_t>(blobs.add(file.bytes).value()); };
  MessageWriter message;
  message.integer(1, blob(source.bytes)).integer(3, source.allows_out_of_range_indices ? 1 : 0);
  for (const auto& [location, file] : source.files)
    message.bytes(2, MessageWriter().bytes(1, location).integer(2, blob(file)).take());
  return message.take();
}

ModelSource decode_source(const FileMessage& message, const Container& container) {
  const auto blob = [&](int64_t number) {
    require_well_formed(number >= 0 && number < std::ssize(container.blobs), "the model");
    return SharedBytes{container.owner, container.blobs[number].bytes};
  };
  ModelSource source = {blob(message.integer(1)), {}, message.integer(3) != 0};
  for (const std::string_view stored : message.repeated(2)) {
    const FileMessage file(stored);
    source.files.emplace(file.bytes(1), blob(file.integer(2)));
  }
  return source;
}

Layers decode_narrowed(const FileMessage& metadata, const Blueprint& blueprint) {
  // A file that does not list them has only its precision to go by.
  if (metadata.repeated(7).empty())
    return uses_f16(blueprint.precision) ? layers_in_f16(*blueprint.portable) : Layers();
  Layers layers;
  for (const std::string_view layer : FileMessage(metadata.bytes(7)).repeated(1)) layers.emplace(layer);
  return layers;
}

}  // namespace

void write_engine(const Blueprint& blueprint, const WriteBytes& write) {
  BlobTable blobs;
  GraphEncoder encoder(blobs);
  const std::string graph = encoder.encode(*blueprint.portable);

  MessageWriter metadata;
  metadata.bytes(1, blueprint.release).bytes(2, name_of(blueprint.precision));
  metadata.bytes(3, encoder.take_atoms()).bytes(4, graph);
  for (const Bindings& hint : blueprint.hints) metadata.bytes(5, encode_hint(hint));
  for (const PlanSet& set : blueprint.plan_sets) {
    MessageWriter plans;
    plans.bytes(1, set.target).bytes(2, build_id()).bytes(3, encode_plan_set(set, blobs));
    metadata.bytes(6, plans.take());
  }
  MessageWriter narrowed;
  for (const std::string& layer : blueprint.narrowed) narrowed.bytes(1, layer);
  metadata.bytes(7, narrowed.take());
  for (const auto& [name, digest] : blueprint.constant_digests) {
    MessageWriter constant;
    constant.bytes(1, name);
    if (digest) constant.integer(2, static_cast<int64_t>(*digest));
    metadata.bytes(8, constant.take());
  }
  for (const auto& [output, axes] : blueprint.squeezed_axes)
    metadata.bytes(9, MessageWriter().bytes(1, output).bytes(2, packed(axes)).take());
  if (blueprint.source) metadata.bytes(10, encode_source(*blueprint.source, blobs));
  if (blueprint.weights != "model") metadata.bytes(11, blueprint.weights);
  if (!blueprint.note.empty()) metadata.bytes(15, blueprint.note);
  write_container(metadata.take(), blobs.blobs(), write);
}

SharedBytes read_engine_file(const std::string& path) {
  if (!is_file(path)) return read_file(path);
  const auto start = std::make_shared<std::vector<std::byte>>(read_file_start(path, identifying_bytes));
  return is_engine_file(*start) ? read_file(path) : SharedBytes{start, *start};
}

Blueprint EngineFile::read() const {
  const FileMessage metadata(container_.metadata);
  // The graph holds its own types, so a precision that this release lacks does no harm.
  Blueprint blueprint{std::string(metadata.bytes(1)), precision_named(metadata.bytes(2)).value_or(Precision::model)};
  if (metadata.has(11)) blueprint.weights = metadata.bytes(11);
  blueprint.note = metadata.bytes(15);
  blueprint.portable = GraphDecoder(container_, metadata.bytes(3)).graph(metadata.bytes(4));
  // Only the files of release 0.1.0 lack this field.
  if (!metadata.has(7)) blueprint.portable = with_index_checks(*blueprint.portable);
  blueprint.narrowed = decode_narrowed(metadata, blueprint);
  for (const std::string_view stored : metadata.repeated(8)) {
    const FileMessage constant(stored);
    std::optional<uint64_t>& digest = blueprint.constant_digests[std::string(constant.bytes(1))];
    if (constant.has(2)) digest = static_cast<uint64_t>(constant.integer(2));
  }
  for (const std::string_view stored : metadata.repeated(9)) {
    const FileMessage output(stored);
    blueprint.squeezed_axes.emplace(output.bytes(1), unpacked(output.bytes(2)));
  }
  if (metadata.has(10))
    blueprint.source = std::make_shared<ModelSource>(decode_source(FileMessage(metadata.bytes(10)), container_));
  for (const std::string_view hint : metadata.repeated(5)) blueprint.hints.push_back(decode_hint(hint));
  require_well_formed(!blueprint.hints.empty(), "the shapes to tune for");
  for (const std::string_view stored : metadata.repeated(6)) {
    const FileMessage plans(stored);
    if (plans.bytes(2) == build_id()) {
      blueprint.plan_sets.push_back(decode_plans(plans.bytes(3)));
      require_consistent(blueprint.plan_sets.back(), *blueprint.portable);
    } else {
      blueprint.stale_targets.emplace_back(plans.bytes(1));
    }
  }
  return blueprint;
}

std::string EngineFile::identity() const { return text("{:016x}", container_.checksum); }

std::string EngineFile::encode_plans(const PlanSet& set) const {
  BlobTable blobs(container_.blobs);
  blobs.close();
  return encode_plan_set(set, blobs);
}

PlanSet EngineFile::decode_plans(std::string_view data) const { return decode_plan_set(data, container_); }

}  // namespace ingot
