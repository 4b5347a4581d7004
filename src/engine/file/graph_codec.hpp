#pragma once

#include <string>
#include <unordered_map>

#include "engine/file/container.hpp"
#include "engine/file/wire.hpp"
#include "graph/graph.hpp"

// Graphs and their parts, as docs/internals/engine-file.md describes them. This encoding must stay readable for ever.
// It knows no op: each is stored through its list of fields.
namespace ingot {

class GraphEncoder {
 public:
  /// `blobs`, and all that is encoded, outlive this.
  explicit GraphEncoder(BlobTable& blobs) : blobs_(&blobs) {}

  std::string encode(const Graph& graph);
  std::string encode(const Op& op);
  std::string encode(const Type& type);
  std::string encode(const Tensor& tensor);
  std::string encode(const Shape& shape);

  /// The table of atoms that the Dims encoded so far refer to.
  std::string take_atoms() { return atoms_.take(); }

 private:
  std::string encode(const Condition& condition);
  void add_field(MessageWriter& message, const Field& field);
  int64_t number_of(const Atom& atom);

  BlobTable* blobs_;
  MessageWriter atoms_;
  std::unordered_map<const Atom*, int64_t> atoms_by_address_;
  std::unordered_map<std::string, int64_t> atoms_by_encoding_;
};

class GraphDecoder {
 public:
  /// `container` outlives this. Large tensors share its bytes.
  GraphDecoder(const Container& container, std::string_view atoms);

  GraphPtr graph(std::string_view data);
  Op op(std::string_view data);
  Type type(std::string_view data) const;
  Tensor tensor(std::string_view data) const;
  Shape shape(std::string_view data) const;
  Dim dim(std::string_view data) const;

 private:
  Condition condition(std::string_view data) const;
  void read_field(const FileMessage& message, const Field& field);

  const Container* container_;
  std::vector<Dim> atoms_;
  int depth_ = 0;
};

}  // namespace ingot
