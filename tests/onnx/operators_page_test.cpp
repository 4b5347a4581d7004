// The table that ends docs/reference/operators.md is made from the importers'. INGOT_UPDATE_DOCS=1 rewrites it.
#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "base/file.hpp"
#include "onnx/operators.hpp"

namespace ingot::onnx {
namespace {

constexpr std::string_view heading = "| Operator | Attributes | Notes |\n| --- | --- | --- |\n";

TEST(OperatorsPage, ListsEveryImporter) {
  std::string table(heading);
  for (const auto& [type, row] : all_operators()) table += text("| {} | {} | {} |\n", type, row->attributes, row->note);

  const std::string path = INGOT_DOCS "/reference/operators.md";
  const std::string page = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
  const size_t start = page.find(heading);
  ASSERT_NE(start, std::string::npos) << path << " has no table";
  if (environment("INGOT_UPDATE_DOCS")) {
    std::ofstream(path) << page.substr(0, start) << table;
  } else {
    EXPECT_EQ(page.substr(start), table) << "run this with INGOT_UPDATE_DOCS=1";
  }
}

}  // namespace
}  // namespace ingot::onnx
