#include "settings.hpp"

namespace ingot::cli::trtexec {

std::string_view help_text() {
  return R"(Builds and times an Ingot engine, with the flags of TensorRT's trtexec. Each is --name or --name=value.

=== Model ===
  --onnx=FILE                 Build from an ONNX model
  --loadEngine=FILE           Load an engine that Ingot built
  --saveEngine=FILE           Save the engine
  --plugins=LIBRARY           Load plugins compiled for Ingot; also --staticPlugins and --dynamicPlugins
  --device=N                  The GPU (0). With 0 and no usable GPU, the CPU

=== Build ===
  --fp16, --bf16, --noTF32    The precision; the default is TF32
  --int8, --calib=CACHE       INT8 by the model's Q/DQ nodes or a calibration cache; with neither, only for timing
  --best                      INT8 if there are such scales, and otherwise FP16
  --fp8                       FP8 by the model's Q/DQ nodes
  --layerPrecisions=NAME:TYPE,...  With --precisionConstraints=obey or prefer; also --layerOutputTypes
  --stronglyTyped             Keep the model's own types
  --optShapes=SHAPES          Tune for these. SHAPES is NAME:1x3x224x224[,NAME:...]; a name may hold one *
  --minShapes=, --maxShapes=  Kept in the engine for NvInfer.h and Python; here every valid shape runs
  --profile=N                 The shapes that follow belong to profile N
  --inputIOFormats=TYPE:chw   The inputs' types, one for all or one for each; also --outputIOFormats
  --refit                     Let the weights be replaced; --stripWeights also leaves them out of the saved engine
  --refitFromOnnx=FILE        Take the weights from a model; --dumpRefit lists them, and --timeRefit times a refit
  --skipInference             Stop after the build; also --buildOnly

=== Inference ===
  --shapes=SHAPES             The shapes to run; the default is those of --useProfile=N (0)
  --loadInputs=NAME:FILE,...  Raw bytes. Other inputs are random floats, or integer ones
  --iterations=N              Time at least this many runs (10)
  --duration=S                and for at least this many seconds (3); -1 never ends
  --warmUp=MS                 after running for this long (200)
  --sleepTime=MS              Wait before the first run (0); --idleTime=MS waits between runs (0)
  --infStreams=N              Run this many contexts at once (1); also --streams
  --noDataTransfers           Do not copy inputs and outputs in each run; the opposite is --includeDataTransfers
  --useSpinWait               Poll the GPU rather than sleep; the opposite is --noSpinWait
  --timeDeserialize           Only time the loading of the engine
  --getPlanVersionOnly        Only print the release that built the engine

=== Accuracy ===
  --loadRefOutputs=NAME:FILE,...   Raw bytes to compare the outputs with
  --refPair=N                 The --loadInputs and --loadRefOutputs that follow belong together
  --accuracyAlgorithm=NAME    The loss: l0 (the share outside --atol and --rtol, both 1e-5), l1, l2, lInf or cos
  --accuracyThreshold=X       Fail if a loss reaches this

=== Reports ===
  --avgRuns=N                 Print the mean of every N runs (10)
  --percentile=P,...          The percentiles of the summary (90,95,99)
  --exportTimes=FILE          Each run's times
  --dumpOutput                The outputs; or --exportOutput=FILE, or --dumpRawBindingsToFile
  --dumpProfile               Each kernel's time; or --exportProfile=FILE
  --separateProfileRun        Give the summary as well as the profile
  --dumpLayerInfo             The kernels; or --exportLayerInfo=FILE
  --profilingVerbosity=LEVEL  How much of them: layer_names_only, detailed or none
  --dumpOptimizationProfile   The shapes that the engine is tuned for
  --verbose, --help

INGOT_TENSORRT_VERSION=7, 8, 10 or 11 in the environment picks the release that is followed (10).
Flags that only tune TensorRT, such as --workspace, are ignored with a warning. Flags that would change the result and
that Ingot lacks, such as --useDLACore, are refused. Ingot is not affiliated with NVIDIA.)";
}

}  // namespace ingot::cli::trtexec
