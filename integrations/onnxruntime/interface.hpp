// What is used of onnxruntime's C interface, at version 24. Its tables only grow, so later releases serve too. A test
// compares every name here with onnxruntime's own headers.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef _WIN32
using ORTCHAR_T = wchar_t;
#else
using ORTCHAR_T = char;
#endif

struct OrtEpDevice;
struct OrtEpGraphSupportInfo;
struct OrtGraph;
struct OrtHardwareDevice;
struct OrtKernelContext;
struct OrtKernelDef;
struct OrtKernelDefBuilder;
struct OrtKernelInfo;
struct OrtKernelRegistry;
struct OrtKeyValuePairs;
struct OrtLogger;
struct OrtMemoryDevice;
struct OrtMemoryInfo;
struct OrtNode;
struct OrtNodeComputeContext;
struct OrtOpAttr;
struct OrtRunOptions;
struct OrtSessionOptions;
struct OrtStatus;
struct OrtSyncStream;
struct OrtTensorTypeAndShapeInfo;
struct OrtTypeInfo;
struct OrtValue;
struct OrtValueInfo;

enum ONNXTensorElementDataType : uint32_t { ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING = 8 };
enum ONNXType { ONNX_TYPE_TENSOR = 1, ONNX_TYPE_OPTIONAL = 6 };
enum OrtAllocatorType { OrtDeviceAllocator = 0 };
enum OrtDeviceMemoryType : uint32_t { OrtDeviceMemoryType_DEFAULT = 0, OrtDeviceMemoryType_HOST_ACCESSIBLE = 5 };
enum OrtErrorCode { ORT_FAIL = 1, ORT_INVALID_ARGUMENT = 2 };
enum OrtHardwareDeviceType : uint32_t { OrtHardwareDeviceType_CPU = 0, OrtHardwareDeviceType_GPU = 1 };
enum OrtLoggingLevel { ORT_LOGGING_LEVEL_VERBOSE = 0, ORT_LOGGING_LEVEL_INFO = 1, ORT_LOGGING_LEVEL_WARNING = 2 };
enum OrtMemoryInfoDeviceType : uint32_t { OrtMemoryInfoDeviceType_CPU = 0, OrtMemoryInfoDeviceType_GPU = 1 };
enum OrtMemType { OrtMemTypeCPUInput = -2, OrtMemTypeCPUOutput = -1, OrtMemTypeDefault = 0 };
enum OrtOpAttrType : uint32_t {
  ORT_OP_ATTR_INT = 1,
  ORT_OP_ATTR_INTS = 2,
  ORT_OP_ATTR_FLOAT = 3,
  ORT_OP_ATTR_FLOATS = 4,
  ORT_OP_ATTR_STRING = 5,
  ORT_OP_ATTR_STRINGS = 6,
  ORT_OP_ATTR_GRAPH = 7,
  ORT_OP_ATTR_TENSOR = 8
};

// ---- What a provider fills in

struct OrtAllocator {
  uint32_t version;
  void* (*Alloc)(OrtAllocator*, size_t);
  void (*Free)(OrtAllocator*, void*);
  const OrtMemoryInfo* (*Info)(const OrtAllocator*);
  void* (*Reserve)(OrtAllocator*, size_t);
  void* unused_4[1];
  void* (*AllocOnStream)(OrtAllocator*, size_t, OrtSyncStream*);
};

struct OrtDataTransferImpl {
  uint32_t ort_version_supported;
  void (*Release)(OrtDataTransferImpl*);
  bool (*CanCopy)(const OrtDataTransferImpl*, const OrtMemoryDevice*, const OrtMemoryDevice*);
  OrtStatus* (*CopyTensors)(OrtDataTransferImpl*, const OrtValue**, OrtValue**, OrtSyncStream**, size_t);
};

struct OrtKernelImpl {
  uint32_t ort_version_supported;
  uint32_t flags;
  OrtStatus* (*Compute)(OrtKernelImpl*, OrtKernelContext*);
  void (*Release)(OrtKernelImpl*);
  void* unused_2[2];
};

using OrtKernelCreateFunc = OrtStatus* (*)(void*, const OrtKernelInfo*, OrtKernelImpl**);

struct OrtNodeFusionOptions {
  uint32_t ort_version_supported;
  bool drop_constant_initializers;
};

struct OrtNodeComputeInfo {
  uint32_t ort_version_supported;
  OrtStatus* (*CreateState)(OrtNodeComputeInfo*, OrtNodeComputeContext*, void**);
  OrtStatus* (*Compute)(OrtNodeComputeInfo*, void*, OrtKernelContext*);
  void (*ReleaseState)(OrtNodeComputeInfo*, void*);
};

struct OrtEp {
  uint32_t ort_version_supported;
  const char* (*GetName)(const OrtEp*);
  OrtStatus* (*GetCapability)(OrtEp*, const OrtGraph*, OrtEpGraphSupportInfo*);
  OrtStatus* (*Compile)(OrtEp*, const OrtGraph**, const OrtNode**, size_t, OrtNodeComputeInfo**, OrtNode**);
  void (*ReleaseNodeComputeInfos)(OrtEp*, OrtNodeComputeInfo**, size_t);
  void* unused_4[3];
  OrtStatus* (*OnRunStart)(OrtEp*, const OrtRunOptions*);
  void* unused_8[4];
  OrtStatus* (*GetKernelRegistry)(OrtEp*, const OrtKernelRegistry**);
  void* unused_13[1];
};

struct OrtEpFactory {
  uint32_t ort_version_supported;
  const char* (*GetName)(const OrtEpFactory*);
  const char* (*GetVendor)(const OrtEpFactory*);
  OrtStatus* (*GetSupportedDevices)(OrtEpFactory*, const OrtHardwareDevice* const*, size_t, OrtEpDevice**, size_t,
                                    size_t*);
  OrtStatus* (*CreateEp)(OrtEpFactory*, const OrtHardwareDevice* const*, const OrtKeyValuePairs* const*, size_t,
                         const OrtSessionOptions*, const OrtLogger*, OrtEp**);
  void (*ReleaseEp)(OrtEpFactory*, OrtEp*);
  uint32_t (*GetVendorId)(const OrtEpFactory*);
  const char* (*GetVersion)(const OrtEpFactory*);
  void* unused_7[1];
  OrtStatus* (*CreateAllocator)(OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*, OrtAllocator**);
  void (*ReleaseAllocator)(OrtEpFactory*, OrtAllocator*);
  OrtStatus* (*CreateDataTransfer)(OrtEpFactory*, OrtDataTransferImpl**);
  bool (*IsStreamAware)(const OrtEpFactory*);
  void* unused_12[5];
};

// ---- What onnxruntime offers

struct OrtEpApi {
  OrtStatus* (*CreateEpDevice)(OrtEpFactory*, const OrtHardwareDevice*, const OrtKeyValuePairs*,
                               const OrtKeyValuePairs*, OrtEpDevice**);
  void* unused_1[1];
  OrtStatus* (*EpGraphSupportInfo_AddNodesToFuse)(OrtEpGraphSupportInfo*, const OrtNode* const*, size_t,
                                                  const OrtNodeFusionOptions*);
  void* unused_3[2];
  OrtStatus* (*EpDevice_AddAllocatorInfo)(OrtEpDevice*, const OrtMemoryInfo*);
  const OrtMemoryDevice* (*MemoryInfo_GetMemoryDevice)(const OrtMemoryInfo*);
  const OrtMemoryDevice* (*Value_GetMemoryDevice)(const OrtValue*);
  void* unused_8[1];
  OrtMemoryInfoDeviceType (*MemoryDevice_GetDeviceType)(const OrtMemoryDevice*);
  OrtDeviceMemoryType (*MemoryDevice_GetMemoryType)(const OrtMemoryDevice*);
  uint32_t (*MemoryDevice_GetVendorId)(const OrtMemoryDevice*);
  uint32_t (*MemoryDevice_GetDeviceId)(const OrtMemoryDevice*);
  void* unused_13[3];
  OrtStatus* (*CreateHardwareDevice)(OrtHardwareDeviceType, uint32_t, uint32_t, const char*, const OrtKeyValuePairs*,
                                     OrtHardwareDevice**);
  void (*ReleaseHardwareDevice)(OrtHardwareDevice*);
  OrtStatus* (*CreateKernelRegistry)(OrtKernelRegistry**);
  void (*ReleaseKernelRegistry)(OrtKernelRegistry*);
  OrtStatus* (*KernelRegistry_AddKernel)(OrtKernelRegistry*, const OrtKernelDef*, OrtKernelCreateFunc, void*);
  OrtStatus* (*CreateKernelDefBuilder)(OrtKernelDefBuilder**);
  void (*ReleaseKernelDefBuilder)(OrtKernelDefBuilder*);
  OrtStatus* (*KernelDefBuilder_SetOperatorType)(OrtKernelDefBuilder*, const char*);
  OrtStatus* (*KernelDefBuilder_SetDomain)(OrtKernelDefBuilder*, const char*);
  OrtStatus* (*KernelDefBuilder_SetSinceVersion)(OrtKernelDefBuilder*, int, int);
  OrtStatus* (*KernelDefBuilder_SetExecutionProvider)(OrtKernelDefBuilder*, const char*);
  OrtStatus* (*KernelDefBuilder_SetInputMemType)(OrtKernelDefBuilder*, size_t, OrtMemType);
  OrtStatus* (*KernelDefBuilder_SetOutputMemType)(OrtKernelDefBuilder*, size_t, OrtMemType);
  void* unused_29[3];
  OrtStatus* (*KernelDefBuilder_Build)(OrtKernelDefBuilder*, OrtKernelDef**);
  void (*ReleaseKernelDef)(OrtKernelDef*);
};

struct OrtApi {
  OrtStatus* (*CreateStatus)(OrtErrorCode, const char*);
  void* unused_1[1];
  const char* (*GetErrorMessage)(const OrtStatus*);
  void* unused_3[48];
  OrtStatus* (*GetTensorMutableData)(OrtValue*, void**);
  void* unused_52[3];
  OrtStatus* (*CastTypeInfoToTensorInfo)(const OrtTypeInfo*, const OrtTensorTypeAndShapeInfo**);
  OrtStatus* (*GetOnnxTypeFromTypeInfo)(const OrtTypeInfo*, ONNXType*);
  void* unused_57[3];
  OrtStatus* (*GetTensorElementType)(const OrtTensorTypeAndShapeInfo*, ONNXTensorElementDataType*);
  OrtStatus* (*GetDimensionsCount)(const OrtTensorTypeAndShapeInfo*, size_t*);
  OrtStatus* (*GetDimensions)(const OrtTensorTypeAndShapeInfo*, int64_t*, size_t);
  OrtStatus* (*GetSymbolicDimensions)(const OrtTensorTypeAndShapeInfo*, const char**, size_t);
  void* unused_64[26];
  OrtStatus* (*KernelContext_GetInput)(const OrtKernelContext*, size_t, const OrtValue**);
  OrtStatus* (*KernelContext_GetOutput)(OrtKernelContext*, size_t, const int64_t*, size_t, OrtValue**);
  void* unused_92[1];
  void (*ReleaseStatus)(OrtStatus*);
  void (*ReleaseMemoryInfo)(OrtMemoryInfo*);
  void* unused_95[1];
  void (*ReleaseValue)(OrtValue*);
  void* unused_97[96];
  OrtStatus* (*KernelContext_GetGPUComputeStream)(const OrtKernelContext*, void**);
  void* unused_194[53];
  OrtStatus* (*Logger_LogMessage)(const OrtLogger*, OrtLoggingLevel, const char*, const ORTCHAR_T*, int, const char*);
  void* unused_248[24];
  OrtStatus* (*ReadOpAttr)(const OrtOpAttr*, OrtOpAttrType, void*, size_t, size_t*);
  void* unused_273[16];
  OrtStatus* (*GetValueInfoName)(const OrtValueInfo*, const char**);
  OrtStatus* (*GetValueInfoTypeInfo)(const OrtValueInfo*, const OrtTypeInfo**);
  void* unused_291[4];
  void (*CreateKeyValuePairs)(OrtKeyValuePairs**);
  void (*AddKeyValuePair)(OrtKeyValuePairs*, const char*, const char*);
  const char* (*GetKeyValue)(const OrtKeyValuePairs*, const char*);
  void (*GetKeyValuePairs)(const OrtKeyValuePairs*, const char* const**, const char* const**, size_t*);
  void* unused_299[1];
  void (*ReleaseKeyValuePairs)(OrtKeyValuePairs*);
  void* unused_301[6];
  OrtHardwareDeviceType (*HardwareDevice_Type)(const OrtHardwareDevice*);
  void* unused_308[9];
  const OrtEpApi* (*GetEpApi)();
  OrtStatus* (*GetTensorSizeInBytes)(const OrtValue*, size_t*);
  void* unused_319[1];
  OrtStatus* (*CreateMemoryInfo_V2)(const char*, OrtMemoryInfoDeviceType, uint32_t, int32_t, OrtDeviceMemoryType,
                                    size_t, OrtAllocatorType, OrtMemoryInfo**);
  void* unused_321[5];
  OrtStatus* (*ValueInfo_GetInitializerValue)(const OrtValueInfo*, const OrtValue**);
  void* unused_327[4];
  OrtStatus* (*ValueInfo_IsConstantInitializer)(const OrtValueInfo*, bool*);
  void* unused_332[3];
  OrtStatus* (*Graph_GetOnnxIRVersion)(const OrtGraph*, int64_t*);
  OrtStatus* (*Graph_GetNumOperatorSets)(const OrtGraph*, size_t*);
  OrtStatus* (*Graph_GetOperatorSets)(const OrtGraph*, const char**, int64_t*, size_t);
  OrtStatus* (*Graph_GetNumInputs)(const OrtGraph*, size_t*);
  OrtStatus* (*Graph_GetInputs)(const OrtGraph*, const OrtValueInfo**, size_t);
  OrtStatus* (*Graph_GetNumOutputs)(const OrtGraph*, size_t*);
  OrtStatus* (*Graph_GetOutputs)(const OrtGraph*, const OrtValueInfo**, size_t);
  OrtStatus* (*Graph_GetNumInitializers)(const OrtGraph*, size_t*);
  OrtStatus* (*Graph_GetInitializers)(const OrtGraph*, const OrtValueInfo**, size_t);
  OrtStatus* (*Graph_GetNumNodes)(const OrtGraph*, size_t*);
  OrtStatus* (*Graph_GetNodes)(const OrtGraph*, const OrtNode**, size_t);
  OrtStatus* (*Graph_GetParentNode)(const OrtGraph*, const OrtNode**);
  void* unused_347[2];
  OrtStatus* (*Node_GetName)(const OrtNode*, const char**);
  OrtStatus* (*Node_GetOperatorType)(const OrtNode*, const char**);
  OrtStatus* (*Node_GetDomain)(const OrtNode*, const char**);
  void* unused_352[1];
  OrtStatus* (*Node_GetNumInputs)(const OrtNode*, size_t*);
  OrtStatus* (*Node_GetInputs)(const OrtNode*, const OrtValueInfo**, size_t);
  OrtStatus* (*Node_GetNumOutputs)(const OrtNode*, size_t*);
  OrtStatus* (*Node_GetOutputs)(const OrtNode*, const OrtValueInfo**, size_t);
  OrtStatus* (*Node_GetNumImplicitInputs)(const OrtNode*, size_t*);
  OrtStatus* (*Node_GetImplicitInputs)(const OrtNode*, const OrtValueInfo**, size_t);
  OrtStatus* (*Node_GetNumAttributes)(const OrtNode*, size_t*);
  OrtStatus* (*Node_GetAttributes)(const OrtNode*, const OrtOpAttr**, size_t);
  void* unused_361[1];
  OrtStatus* (*OpAttr_GetTensorAttributeAsOrtValue)(const OrtOpAttr*, OrtValue**);
  OrtStatus* (*OpAttr_GetType)(const OrtOpAttr*, OrtOpAttrType*);
  OrtStatus* (*OpAttr_GetName)(const OrtOpAttr*, const char**);
  OrtStatus* (*Node_GetNumSubgraphs)(const OrtNode*, size_t*);
  OrtStatus* (*Node_GetSubgraphs)(const OrtNode*, const OrtGraph**, size_t, const char**);
  void* unused_367[1];
  OrtStatus* (*Node_GetEpName)(const OrtNode*, const char**);
  void* unused_369[9];
  OrtStatus* (*GetTensorData)(const OrtValue*, const void**);
  OrtStatus* (*GetSessionOptionsConfigEntries)(const OrtSessionOptions*, OrtKeyValuePairs**);
  void* unused_380[4];
  void* (*SyncStream_GetHandle)(OrtSyncStream*);
  void* unused_385[5];
  bool (*TensorTypeAndShape_HasShape)(const OrtTensorTypeAndShapeInfo*);
  void* unused_391[23];
  OrtStatus* (*GetTensorElementTypeAndShapeDataReference)(const OrtValue*, ONNXTensorElementDataType*, const int64_t**,
                                                          size_t*);
};

struct OrtApiBase {
  const OrtApi* (*GetApi)(uint32_t);
  const char* (*GetVersionString)();
};
