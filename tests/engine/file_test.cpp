#include <thread>

#include "backends/registry.hpp"
#include "base/hash.hpp"
#include "engine/build/blueprint.hpp"
#include "engine/checks.hpp"
#include "engine/file/container.hpp"
#include "graph/ops/sources.hpp"
#include "graph/text_form.hpp"

namespace ingot {
namespace {

using namespace std::string_view_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

size_t occurrences(std::string_view whole, std::string_view part) {
  size_t count = 0;
  for (size_t at = whole.find(part); at != std::string_view::npos; at = whole.find(part, at + 1)) ++count;
  return count;
}

/// The file after `edit` has changed its metadata, with checksums that hold.
std::string with_metadata(const std::string& file, const std::function<void(std::string&)>& edit) {
  const Container container = read_container(borrow(file));
  std::string metadata(container.metadata);
  edit(metadata);
  std::string edited;
  write_container(metadata, container.blobs,
                  [&](auto piece) { edited.append(reinterpret_cast<const char*>(piece.data()), piece.size()); });
  return edited;
}

std::string with_word_changed(const std::string& file, std::string_view word) {
  return with_metadata(file, [&](std::string& metadata) { metadata.at(metadata.find(word)) = 'Z'; });
}

class EngineFiles : public ::testing::Test {
 protected:
  static void expect_works(const Engine& engine) {
    expect_near(Context(engine).run({ramp({3, 8})}), reference_results(two_layers, {ramp({3, 8})}));
  }

  static std::string refusal_of(std::string_view bytes) {
    return error_of([&] { Engine::load(borrow(bytes), {{"none"}}); });
  }

  ScratchFolder folder;
  std::shared_ptr<FakeDevice> gpu = std::make_shared<FakeDevice>();
  BuildOptions two_plans = {.shapes = {{{"x", {1, 8}}}, {{"x", {32, 8}}}}};
  std::string file = bytes_of(engine_on(gpu, two_layers, two_plans));
  LogBook book;
};

TEST_F(EngineFiles, LoadWithNoCompilerAndSaveTheSameBytes) {
  write_text(folder / "model.engine", file);
  gpu->counts = {};
  const Engine engine = Engine::load(read_file(folder / "model.engine"), gpu, {}, book.log());
  expect_works(engine);
  EXPECT_EQ(gpu->counts.compilers, 0);
  EXPECT_THAT(book.lines, IsEmpty());
  engine.save(folder / "model.engine");
  EXPECT_EQ(read_text(folder / "model.engine"), file);
  EXPECT_EQ(bytes_of(engine_on(gpu, two_layers, two_plans)), file);
}

TEST_F(EngineFiles, HoldWeightsAndKernelsOnceAndUseThemInPlace) {
  EXPECT_EQ(occurrences(file, fake_kernel_image), 1);
  EXPECT_EQ(read_container(borrow(file)).blobs.size(), 2);
  write_text(folder / "model.engine", file);
  const SharedBytes mapped = read_file(folder / "model.engine");
  const Engine engine = Engine::load(mapped, {{"none"}});
  int64_t bytes_in_place = 0;
  for (const Node& node : engine.portable_graph()->nodes()) {
    const auto* constant = node.op.as<ops::Constant>();
    if (constant == nullptr) continue;
    const auto bytes = constant->value.bytes();
    if (bytes.data() >= mapped.bytes.data() && bytes.data() <= &mapped.bytes.back())
      bytes_in_place += std::ssize(bytes);
  }
  EXPECT_EQ(bytes_in_place, 4 * (16 * 8 + 4 * 16));
  EXPECT_EQ(engine.describe().weight_bytes, bytes_in_place);
}

TEST_F(EngineFiles, StartAsABareEngineShould) {
  EXPECT_EQ(file.substr(0, 5), "INGT\xFF");
  EXPECT_TRUE(is_engine_file(borrow(file).bytes));
  EXPECT_FALSE(is_engine_file({}));
}

TEST_F(EngineFiles, EveryTruncationAndFlippedByteIsRefused) {
  EXPECT_THAT(refusal_of(""), HasSubstr("empty"));
  for (size_t size = 1; size < file.size(); ++size)
    ASSERT_THAT(refusal_of(file.substr(0, size)), HasSubstr("cut short"));
  EXPECT_THAT(refusal_of(file + '\0'), HasSubstr("past its end"));
  for (size_t i = 0; i < file.size(); ++i) {
    std::string damaged = file;
    damaged[i] = static_cast<char>(damaged[i] ^ (1 << i % 8));
    ASSERT_THAT(refusal_of(damaged), HasSubstr(i < 8 ? "not an Ingot engine" : "damaged")) << i;
  }
}

TEST_F(EngineFiles, AMalformedGraphBehindGoodChecksumsIsAnErrorOrAnotherGraph) {
  const std::string stale = with_word_changed(file, build_id());
  const size_t graph_end = read_container(borrow(stale)).metadata.find(build_id().substr(1));
  size_t refusals = 0;
  for (size_t i = 0; i < graph_end; ++i) {
    for (const char change : {'\x01', '\x02', '\x80'}) {
      const auto edit = [&](std::string& metadata) { metadata[i] = static_cast<char>(metadata[i] ^ change); };
      if (refusal_of(with_metadata(stale, edit)) != "no error") ++refusals;
    }
  }
  EXPECT_GT(refusals, graph_end);
}

TEST_F(EngineFiles, WhatANewerReleaseAddsIsNamed) {
  EXPECT_THAT(refusal_of(with_word_changed(file, "softmax")), AllOf(HasSubstr("\"Zoftmax\""), HasSubstr("newer")));
  EXPECT_THAT(refusal_of(with_word_changed(file, "tanh")), HasSubstr("the function \"Zanh\""));

  file[8] = 2;
  const uint64_t checksum = hash_text(std::string_view(file).substr(0, 40));
  file.replace(40, 8, reinterpret_cast<const char*>(&checksum), 8);
  EXPECT_THAT(refusal_of(file), HasSubstr("format version 2"));
}

TEST_F(EngineFiles, AnotherDevicePlansAgainOnceAndThenUsesItsCache) {
  const auto other = std::make_shared<FakeDevice>();
  other->settings.target = "other";
  const Engine first = Engine::load(borrow(file), other, {}, book.log());
  expect_works(first);
  expect_works(Engine::load(borrow(file), other, {}, book.log()));
  EXPECT_EQ(other->counts.compilers, 1);
  EXPECT_THAT(book.lines, ElementsAre("the engine has plans for fake, which the other GPU cannot run: planning again",
                                      HasSubstr("cached")));
  EXPECT_EQ(first.describe().plans.size(), 4);

  for (const std::string& entry : list_folder(folder / "cache/plans"))
    write_text(folder / ("cache/plans/" + entry), "?");
  expect_works(Engine::load(borrow(file), other, {}));
  EXPECT_EQ(other->counts.compilers, 2);

  for (const auto& device : {gpu, other})
    expect_works(Engine::load(borrow(bytes_of(first)), device, {.replan = false}));
}

TEST_F(EngineFiles, PlansFromAnotherBuildAreNeverRead) {
  const std::string stale = with_word_changed(file, build_id());
  const EngineDescription description = Engine::load(borrow(stale), {{"none"}}).describe();
  EXPECT_THAT(description.plans, IsEmpty());
  EXPECT_THAT(description.stale_targets, ElementsAre("fake"));
  EXPECT_THAT(error_of([&] { Engine::load(borrow(stale), gpu, {.replan = false}); }),
              AllOf(HasSubstr("another build of Ingot"), HasSubstr("forbidden")));
  expect_works(Engine::load(borrow(stale), gpu, {}, book.log()));
  EXPECT_THAT(book.lines, ElementsAre(HasSubstr("another build of Ingot")));
}

TEST_F(EngineFiles, HoldSeveralTargets) {
  const Engine engine = Engine::build(*parse_graph(two_layers), {.targets = {"cpu", "reference"}});
  EXPECT_THAT(error_of([&] { const Context context(engine); }), HasSubstr("on no device"));
  engine.save(folder / "both.engine");
  for (const char* device : {"cpu", "reference"}) expect_works(Engine::load(folder / "both.engine", {{device}, false}));
  EXPECT_THAT(error_of([] { Engine::build(*parse_graph(two_layers), {.targets = {"h100"}}); }),
              HasSubstr("there is no target \"h100\""));
}

TEST_F(EngineFiles, ACancelledBuildStops) {
  const Log impatient{{}, [](const std::string&, int64_t, int64_t) { return false; }};
  EXPECT_THAT(error_of([&] { engine_on(gpu, two_layers, {}, impatient); }), HasSubstr("cancelled"));
}

TEST_F(EngineFiles, SeveralWritersAndPlannersAtOnceLoseNothing) {
  const std::string path = folder / "shared.engine";
  std::vector<std::jthread> threads;
  for (int batch = 1; batch <= 4; ++batch) {
    threads.emplace_back([&path, batch] {
      for (int round = 0; round < 3; ++round) {
        engine_on(std::make_shared<FakeDevice>(), two_layers, {.shapes = {{{"x", {batch, 8}}}}}).save(path);
        expect_works(Engine::load(path, {{"cpu", 1}}));
      }
    });
  }
}

TEST_F(EngineFiles, OtherKindsOfFileAreRecognised) {
  const std::vector<std::pair<std::string_view, std::string_view>> samples = {
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n", "git lfs pull"},
      {"ftrt\0\0\0\0"sv, "TensorRT plan"},
      {"ptrt\0\0\0\0"sv, "TensorRT plan"},
      {"\2\0\0\0{}ftrt"sv, "TensorRT plan"},
      {"PK\3\4....model/data.pkl", "torch.onnx.export"},
      {"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9", "torch.onnx.export"},
      {"\x08\x01\x10\x01\x1a", "UFF"},
      {"\x0a\x05LeNet\xa2\x06", "Caffe"},
      {"name: \"LeNet\"\nlayer {\n", "Caffe"},
      {"\x1c\0\0\0TFL3"sv, "TensorFlow Lite"},
      {"\x40\0\0\0\0\0\0\0{\"weight\""sv, "safetensors"},
      {"<!doctype html>", "web page"},
      {"\x08\x08\x12\x07pytorch", "not an Ingot engine"},
  };
  for (const auto& [bytes, words] : samples) EXPECT_THAT(refusal_of(bytes), HasSubstr(std::string(words)));
}

}  // namespace
}  // namespace ingot
