#include "base/nvidia.hpp"

#include "base/file.hpp"
#include "base/text.hpp"

namespace ingot {

std::vector<std::string> versions_in(const std::string& folder, std::string_view prefix) {
  std::vector<std::string> paths;
  for (const std::string& name : list_folder(folder)) {
    if (name.starts_with(prefix)) paths.insert(paths.begin(), text("{}/{}", folder, name));
  }
  return paths;
}

}  // namespace ingot
