#pragma once

#include <ingot/ingot.hpp>
#include <string>
#include <vector>

#include "arguments.hpp"

// From --input and --shapes to one tensor for each input of a model.
namespace ingot::cli {

struct GivenArray {
  /// Who gave the array its name, which decides what happens if the model has no such input.
  enum class Naming : uint8_t {
    user,     ///< It is an error.
    archive,  ///< The array is passed over, as long as no input is left without one.
    message,  ///< It counts as unnamed: the name in a .pb file is often empty or stale.
  };

  Tensor tensor;
  std::string file;
  std::string name;
  Naming naming = Naming::user;
  /// For a picture, or a folder of them. There is no tensor until it is known which input they are for.
  std::vector<std::string> pictures;
};

/// Each argument is FILE or NAME=FILE, where a folder of pictures counts as a file. A file is told by its contents, not
/// by its extension.
std::vector<GivenArray> read_arrays(const std::vector<std::string>& arguments);

/// By input: the array that fills it, or null. Arrays that have no name go by their files' names, and then by order.
std::vector<const GivenArray*> assign_arrays(const std::vector<GivenArray>& arrays, const std::vector<Value>& inputs);

/// By input: its array, checked and converted to its type, or no tensor if none was given.
std::vector<Tensor> match_inputs(const std::vector<GivenArray>& arrays, const std::vector<Value>& inputs);

void require_all_inputs(const std::vector<Tensor>& tensors, const std::vector<Value>& inputs);

/// Throws unless each shape names an input and fits it.
void check_shapes(const NamedShapes& shapes, const std::vector<Value>& inputs);

/// Makes up the tensors that are missing: the same ones every time.
void generate_missing_inputs(std::vector<Tensor>& tensors, const Engine& engine,
                             const std::vector<NamedShapes>& shapes);

bool is_float(DataType type);

}  // namespace ingot::cli
