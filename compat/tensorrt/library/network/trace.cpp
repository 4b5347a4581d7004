#include "network/trace.hpp"

#include <algorithm>
#include <ranges>
#include <set>

namespace nvinfer1::library {
namespace {

class ValueSet {
 public:
  explicit ValueSet(const Values& values) { add(values); }

  void add(const Values& values) {
    for (const Value& value : values) handles_.insert(value.handle());
  }
  bool has(const Value& value) const { return value.handle() && handles_.contains(value.handle()); }
  bool has_any(const Values& values) const {
    return std::ranges::any_of(values, [&](const Value& value) { return has(value); });
  }

 private:
  std::set<const ingot_value*> handles_;
};

ingot::Node node_of(const Operation& operation) {
  std::vector<ingot::Attribute> attributes;
  for (const Attribute& attribute : operation.attributes) {
    const auto add = [&]<typename T>(const T& value) {
      if constexpr (std::is_same_v<T, EncodedGraph>) {
        fail("a limit of the kind kWHILE cannot come from a loop or a conditional: pass it through a recurrence");
      } else {
        attributes.emplace_back(attribute.name, value);
      }
    };
    std::visit(add, attribute.value);
  }
  ingot::Node node(operation.type, attributes);
  if (!operation.domain.empty()) node.opset(operation.domain, 1);
  node.name(operation.label);
  return node;
}

}  // namespace

Values Trace::Entry::reads() const {
  Values all = inputs;
  all.insert(all.end(), captured.begin(), captured.end());
  return all;
}

Values Trace::add(const Operation& operation, const Values& inputs, size_t outputs) {
  Values results = network_.add(node_of(operation), inputs, outputs);
  entries_.push_back({operation, inputs, results});
  return results;
}

Values Trace::add(const Operation& operation, const Values& inputs, const Values& captured, size_t outputs) {
  Entry entry = {operation, inputs, {}, captured};
  Values connected;
  ValueSet seen({});
  for (const Value& value : entry.reads()) {
    if (value.handle() && !seen.has(value)) seen.add({connected.emplace_back(value)});
  }
  Names results(outputs);
  std::ranges::generate(results, [&] { return new_name(); });
  const std::string node = encode_node(operation, names_of(inputs), results);
  const std::string model = encode_model(encode_graph({node}, names_of(connected), results));
  parse(connected, model);
  for (const std::string& name : results) entry.outputs.push_back(network_.find(name));
  return entries_.emplace_back(std::move(entry)).outputs;
}

void Trace::parse(const Values& inputs, const std::string& model, const std::string& folder) {
  network_.connect(inputs);
  network_.parse_memory(model.data(), model.size(), folder);
}

Values Trace::add_parsed(const std::string& label, const Values& inputs, const std::string& model,
                         const std::string& folder, const Names& results) {
  parse(inputs, model, folder);
  Entry entry = {{.label = label}, inputs, {}};
  for (const std::string& name : results) entry.outputs.push_back(network_.find(name));
  return entries_.emplace_back(std::move(entry)).outputs;
}

Value Trace::add_variable(const std::string& label, const Value& first) {
  Value variable = add({.type = "Identity", .label = label}, {first}, 1).front();
  entries_.back().is_variable = true;
  return variable;
}

void Trace::require_outside_loops(const Values& outputs) const {
  ValueSet needed(outputs);
  for (const Entry& entry : std::views::reverse(entries_)) {
    if (!needed.has_any(entry.outputs)) continue;
    require(!entry.is_variable, "what ", quote(entry.operation.label),
            " gives is read outside its loop: pass it through addLoopOutput");
    needed.add(entry.reads());
  }
}

std::vector<size_t> Trace::between(const Values& inputs, const Values& entries, const Values& results) const {
  const ValueSet given(inputs);
  const ValueSet entered(entries);
  ValueSet inside(inputs);
  std::vector<size_t> dependents;
  for (size_t place = 0; place < entries_.size(); ++place) {
    const Entry& entry = entries_[place];
    if (given.has_any(entry.outputs) || !(entered.has_any(entry.outputs) || inside.has_any(entry.reads()))) continue;
    inside.add(entry.outputs);
    dependents.push_back(place);
  }
  ValueSet needed(results);
  std::vector<size_t> places;
  for (const size_t place : std::views::reverse(dependents)) {
    if (needed.has_any(entries_[place].outputs)) needed.add(entries_[places.emplace_back(place)].reads());
  }
  std::ranges::reverse(places);
  return places;
}

Subgraph Trace::enclose(const Values& inputs, const Values& entries, const Values& results) {
  Values captured;
  ValueSet known(inputs);
  std::vector<std::string> nodes;
  const auto add_node = [&](const Entry& entry, const Names& outputs) {
    for (const Value& value : entry.reads()) {
      if (value.handle() && !known.has(value)) known.add({captured.emplace_back(value)});
    }
    known.add(entry.outputs);
    require(!entry.operation.type.empty(), "the parsed layer ", quote(entry.operation.label), " cannot be inside it");
    nodes.push_back(encode_node(entry.operation, names_of(entry.inputs), outputs));
  };
  for (const size_t place : between(inputs, entries, results))
    add_node(entries_[place], names_of(entries_[place].outputs));
  // A graph makes each of its outputs itself, and only once.
  Names outputs;
  for (const Value& result : results) add_node({{"Identity"}, {result}, {}}, {outputs.emplace_back(new_name())});
  return {encode_graph(nodes, names_of(inputs), outputs), captured};
}

Value Trace::replay(const Value& value, const Values& before, const Values& after) {
  std::map<const ingot_value*, Value> replacements;
  const auto replace = [&](const Values& old, const Values& fresh) {
    for (size_t index = 0; index < old.size(); ++index) replacements[old[index].handle()] = fresh[index];
  };
  const auto replaced = [&](const Value& old) {
    return replacements.contains(old.handle()) ? replacements.at(old.handle()) : old;
  };
  replace(before, after);
  for (const size_t place : between(before, {}, {value})) {
    // A copy, as adding moves the entries.
    Entry entry = entries_[place];
    std::ranges::transform(entry.inputs, entry.inputs.begin(), replaced);
    replace(entry.outputs, add(entry.operation, entry.inputs, entry.outputs.size()));
  }
  return replaced(value);
}

Names Trace::names_of(const Values& values) {
  Names names;
  for (const Value& value : values) {
    std::string& name = names_[value.handle()];
    if (name.empty() && value.handle()) name = new_name();
    names.push_back(name);
  }
  return names;
}

}  // namespace nvinfer1::library
