#ifndef NV_INFER_LEGACY_DIMS_H
#define NV_INFER_LEGACY_DIMS_H

#include "NvInferRuntimeBase.h"

namespace nvinfer1 {

class Dims2 : public Dims {
 public:
  Dims2() : Dims2(0, 0) {}
  Dims2(int64_t first, int64_t second) : Dims(detail::claimed(Dims64{2, {first, second}})) {}
};

class Dims3 : public Dims {
 public:
  Dims3() : Dims3(0, 0, 0) {}
  Dims3(int64_t first, int64_t second, int64_t third) : Dims(detail::claimed(Dims64{3, {first, second, third}})) {}
};

class Dims4 : public Dims {
 public:
  Dims4() : Dims4(0, 0, 0, 0) {}
  Dims4(int64_t first, int64_t second, int64_t third, int64_t fourth)
      : Dims(detail::claimed(Dims64{4, {first, second, third, fourth}})) {}
};

#define INGOT_AXIS(name, axis)             \
  detail::Size& name() { return d[axis]; } \
  detail::Size name() const { return d[axis]; }

class DimsHW : public Dims2 {
 public:
  DimsHW() = default;
  DimsHW(int64_t height, int64_t width) : Dims2(height, width) {}
  INGOT_AXIS(h, 0)
  INGOT_AXIS(w, 1)
};

// Programs for later releases often define these two themselves.
#if NV_TENSORRT_MAJOR < 8
class DimsCHW : public Dims3 {
 public:
  DimsCHW() = default;
  DimsCHW(int64_t channels, int64_t height, int64_t width) : Dims3(channels, height, width) {}
  INGOT_AXIS(c, 0)
  INGOT_AXIS(h, 1)
  INGOT_AXIS(w, 2)
};

class DimsNCHW : public Dims4 {
 public:
  DimsNCHW() = default;
  DimsNCHW(int64_t batch, int64_t channels, int64_t height, int64_t width) : Dims4(batch, channels, height, width) {}
  INGOT_AXIS(n, 0)
  INGOT_AXIS(c, 1)
  INGOT_AXIS(h, 2)
  INGOT_AXIS(w, 3)
};
#endif

#undef INGOT_AXIS

}  // namespace nvinfer1

#endif
