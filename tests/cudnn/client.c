/* A program written for cuDNN: a convolution with a bias, on host memory. It takes either cudnn.h. */
#include <cudnn.h>
#include <stdio.h>

#define CHECK(call)                                                           \
  do {                                                                        \
    const cudnnStatus_t status = (call);                                      \
    if (status != CUDNN_STATUS_SUCCESS) {                                     \
      return fprintf(stderr, "%s: %s\n", #call, cudnnGetErrorString(status)); \
    }                                                                         \
  } while (0)

static void count_lines(cudnnSeverity_t severity, void* count, const cudnnDebug_t* debug, const char* message) {
  if (severity != CUDNN_SEV_ERROR || debug->cudnnStatus != CUDNN_STATUS_BAD_PARAM) return;
  for (; message[0] != '\0' || message[1] != '\0'; ++message) *(int*)count += message[1] == '\0';
}

int main(void) {
  const float one = 1, zero = 0, image[9] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, filter[4] = {1, 0, 0, 2}, bias = 0.5F;
  float result[4];
  int n, c, h, w, found, lines = 0;
  size_t workspace;
  cudnnHandle_t handle;
  cudnnTensorDescriptor_t x, y, b;
  cudnnFilterDescriptor_t f;
  cudnnConvolutionDescriptor_t conv;
  cudnnConvolutionFwdAlgoPerf_t best[2];

  CHECK(cudnnCreate(&handle));
  CHECK(cudnnCreateTensorDescriptor(&x));
  CHECK(cudnnCreateTensorDescriptor(&y));
  CHECK(cudnnCreateTensorDescriptor(&b));
  CHECK(cudnnCreateFilterDescriptor(&f));
  CHECK(cudnnCreateConvolutionDescriptor(&conv));
  CHECK(cudnnSetTensor4dDescriptor(x, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, 3, 3));
  CHECK(cudnnSetTensor4dDescriptor(b, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, 1, 1));
  CHECK(cudnnSetFilter4dDescriptor(f, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 1, 1, 2, 2));
  CHECK(cudnnSetConvolution2dDescriptor(conv, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
  CHECK(cudnnGetConvolution2dForwardOutputDim(conv, x, f, &n, &c, &h, &w));
  CHECK(cudnnSetTensor4dDescriptor(y, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, n, c, h, w));
  CHECK(cudnnFindConvolutionForwardAlgorithm(handle, x, f, conv, y, 2, &found, best));
  CHECK(best[1].status);
  CHECK(cudnnGetConvolutionForwardWorkspaceSize(handle, x, f, conv, y, best[1].algo, &workspace));
  CHECK(cudnnConvolutionForward(handle, &one, x, image, f, filter, conv, best[1].algo, NULL, workspace, &zero, y,
                                result));
  CHECK(cudnnAddTensor(handle, &one, b, &bias, &one, y, result));
  CHECK(cudnnSetCallback(CUDNN_SEV_ERROR_EN, &lines, count_lines));
  cudnnAddTensor(handle, &one, x, image, &one, y, result);
  CHECK(cudnnDestroy(handle));
  printf("cuDNN %d: %g %g %g %g; %d algorithms, timed: %d; %d lines\n", (int)cudnnGetVersion() / 10000, result[0],
         result[1], result[2], result[3], found, best[0].time > 0, lines);
  return 0;
}
