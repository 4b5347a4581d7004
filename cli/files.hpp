#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

// Failures name the path and give the system's reason.
namespace ingot::cli {

bool exists(const std::string& path);
bool is_pipe(const std::string& path);
int64_t file_size(const std::string& path);

/// Reads pipes too.
std::string read_file(const std::string& path);
/// Afterwards `path` holds either its old contents or all of the new ones.
void write_file(const std::string& path, std::initializer_list<std::string_view> pieces);

/// Makes a folder and its parents.
void make_folder(const std::string& path);
/// Makes the file's folder and checks that it can be written and is not `model`, so that long work is not done in vain.
void prepare_to_write(const std::string& path, const std::string& model);

}  // namespace ingot::cli
