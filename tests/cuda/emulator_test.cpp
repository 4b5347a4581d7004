// The emulator must be able to fail. Each test plants one fault in a real kernel's source.
#include <gmock/gmock.h>

#include "cuda/test_gpu.hpp"
#include "cuda/trial_runner.hpp"

namespace ingot::cuda {
namespace {

struct PlantedFault {
  std::string name;
  std::string kernel_case;
  /// The first candidate whose name holds this gets the fault.
  std::string candidate;
  std::string right, wrong;
  /// The failure must hold this.
  std::string symptom;
};

void PrintTo(const PlantedFault& fault, std::ostream* stream) { *stream << fault.name; }

const std::string wrong_result = "element ";

const PlantedFault planted_faults[] = {
    {"WrongIndex", "odd transpose", "transpose", "pack[e] = tile[slot / size][slot % size + e]",
     "pack[e] = tile[slot % size + e][slot / size]", wrong_result},
    {"ReadPastTheEnd", "gather", "pointwise", "p.element(lesser(first + i * stride, p.count - config.width))",
     "p.element(first + i * stride)", "bytes out of bounds"},
    {"MisalignedLoad", "layer norm", "norm", "p.length() - position_step)", "p.length() - position_step - 1)",
     "not aligned"},
    {"SharedMemoryOverrun", "matmul of a slice", "wgmma", "shared_address(storage.full)",
     "shared_address(storage.full + 4096)", "bytes of shared memory"},
    {"WrongOnlyBackward", "layer norm", "norm", "count - 1 - item", "count - item", "going backward"},

    {"MissingSyncthreads", "odd transpose", "transpose", "__syncthreads();", "", wrong_result},
    {"MissingCpAsyncWait", "conv grouped", "warps", "ptx::cp_async_wait_group<pending>();",
     "ptx::cp_async_wait_group<pending + 1>();", wrong_result},
    {"MissingTmaWait", "masked attention", "wgmma", "q_full.wait(round % 2);", "", "in flight"},
    {"MissingWgmmaWait", "cross attention", "wgmma", "ptx::wgmma_wait_group<1>();", "", wrong_result},
    {"StageReleasedEarly", "matmul with gelu", "wgmma", "ptx::wgmma_wait_group<1>();", "ptx::wgmma_wait_group<2>();",
     wrong_result},
    {"MissingStoreWait", "masked attention", "wgmma", "if (!has_next_tile()) ptx::cp_async_bulk_wait_group_read();", "",
     "TMA stores"},
    {"WrongByteCount", "matmul of a slice", "wgmma", "arrive_expect_tx(config.a_bytes() +",
     "arrive_expect_tx(config.a_bytes() + 16 +", "deadlocked"},
    {"MissingClusterBarrier", "matmul with residual", "multicast", "if (config.multicast) {\n      __syncwarp();",
     "if (false) {\n      __syncwarp();", "which has exited"},
    {"MissingGridWait", "layer norm", "norm", "    wait_for_prerequisite_grids();", "",
     "reads before griddepcontrol.wait"},

    {"WrongSwizzleInDescriptor", "matmul with gelu", "wgmma",
     "row_bytes == 128 ? 1 :", "row_bytes == 128 ? 2 :", wrong_result},
    {"WrongSwizzleInEpilogue", "masked attention", "wgmma", "offset >> 7 &", "offset >> 8 &", wrong_result},
};

class Emulator : public testing::TestWithParam<PlantedFault> {};

TEST_P(Emulator, Finds) {
  if (!is_emulated()) GTEST_SKIP() << "faults are planted only on the emulator";
  const PlantedFault& fault = GetParam();
  const TestGpu gpu = TestGpu::open().value();
  for (const Trial& trial :
       write_trials(gpu.toolchain.architecture(), SIZE_MAX, Coverage::none, {kernel_case(fault.kernel_case)})) {
    for (const Variation& variation : trial.variations) {
      if (variation.name.find(fault.candidate) == std::string::npos) continue;
      KernelBatch batch(gpu.toolchain);
      batch.add(variation.program);
      batch.compile({});
      const std::vector<Launch> launches = batch.launches(variation.program);
      TrialRunner runner(*gpu.device, gpu.toolchain, trial);
      ASSERT_TRUE(runner.check(variation, launches));
      const testing::AssertionResult verdict = runner.check(variation, with_fault(launches, fault.right, fault.wrong));
      EXPECT_FALSE(verdict);
      EXPECT_THAT(verdict.message(), testing::HasSubstr(fault.symptom));
      return;
    }
  }
  FAIL() << "no candidate is named " << fault.candidate;
}

INSTANTIATE_TEST_SUITE_P(PlantedFaults, Emulator, testing::ValuesIn(planted_faults), testing::PrintToStringParamName());

}  // namespace
}  // namespace ingot::cuda
