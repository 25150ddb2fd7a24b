#pragma once

// NVIDIA's libraries take 80 ms to load, and many machines lack them, so they are not linked. A function that is
// imported neither here nor by the file that calls it is an undefined reference.

#include <lamina/framework/core/shared_library.h>

#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <cudnn_graph.h>

namespace lamina::cuda {

extern const SharedLibrary runtime_library;
extern const SharedLibrary nvrtc_library;
extern const SharedLibrary cublas_library;
extern const SharedLibrary cudnn_library;

LAMINA_IMPORT(runtime_library, cudaEventCreate);
LAMINA_IMPORT(runtime_library, cudaEventCreateWithFlags);
LAMINA_IMPORT(runtime_library, cudaEventDestroy);
LAMINA_IMPORT(runtime_library, cudaEventElapsedTime);
LAMINA_IMPORT(runtime_library, cudaEventRecord);
LAMINA_IMPORT(runtime_library, cudaEventRecordWithFlags);
LAMINA_IMPORT(runtime_library, cudaEventSynchronize);
LAMINA_IMPORT(runtime_library, cudaFree);
LAMINA_IMPORT(runtime_library, cudaFreeHost);
LAMINA_IMPORT(runtime_library, cudaFuncGetAttributes);
LAMINA_IMPORT(runtime_library, cudaFuncGetName);
LAMINA_IMPORT(runtime_library, cudaFuncGetParamInfo);
LAMINA_IMPORT(runtime_library, cudaFuncSetAttribute);
LAMINA_IMPORT(runtime_library, cudaGetDeviceProperties);
LAMINA_IMPORT(runtime_library, cudaGetDriverEntryPointByVersion);
LAMINA_IMPORT(runtime_library, cudaGetErrorString);
LAMINA_IMPORT(runtime_library, cudaGetLastError);
LAMINA_IMPORT(runtime_library, cudaGraphDestroy);
LAMINA_IMPORT(runtime_library, cudaGraphExecDestroy);
LAMINA_IMPORT(runtime_library, cudaGraphInstantiate);
LAMINA_IMPORT(runtime_library, cudaGraphLaunch);
LAMINA_IMPORT(runtime_library, cudaHostAlloc);
LAMINA_IMPORT(runtime_library, cudaHostGetDevicePointer);
LAMINA_IMPORT(runtime_library, cudaLaunchKernel);
LAMINA_IMPORT(runtime_library, cudaLaunchKernelExC);
LAMINA_IMPORT(runtime_library, cudaLibraryEnumerateKernels);
LAMINA_IMPORT(runtime_library, cudaLibraryGetKernelCount);
LAMINA_IMPORT(runtime_library, cudaLibraryLoadData);
LAMINA_IMPORT(runtime_library, cudaLibraryUnload);
LAMINA_IMPORT(runtime_library, cudaMalloc);
LAMINA_IMPORT(runtime_library, cudaMemGetInfo);
LAMINA_IMPORT(runtime_library, cudaMemcpyAsync);
LAMINA_IMPORT(runtime_library, cudaMemsetAsync);
LAMINA_IMPORT(runtime_library, cudaOccupancyMaxActiveBlocksPerMultiprocessor);
LAMINA_IMPORT(runtime_library, cudaPointerGetAttributes);
LAMINA_IMPORT(runtime_library, cudaStreamBeginCapture);
LAMINA_IMPORT(runtime_library, cudaStreamCreateWithFlags);
LAMINA_IMPORT(runtime_library, cudaStreamDestroy);
LAMINA_IMPORT(runtime_library, cudaStreamEndCapture);
LAMINA_IMPORT(runtime_library, cudaStreamSynchronize);
LAMINA_IMPORT(runtime_library, cudaStreamWaitEvent);

LAMINA_IMPORT(cublas_library, cublasLtCreate);
LAMINA_IMPORT(cublas_library, cublasLtDestroy);
LAMINA_IMPORT(cublas_library, cublasLtGetStatusString);
LAMINA_IMPORT(cublas_library, cublasLtGetVersion);
LAMINA_IMPORT(cublas_library, cublasLtMatmul);
LAMINA_IMPORT(cublas_library, cublasLtMatmulAlgoGetHeuristic);
LAMINA_IMPORT(cublas_library, cublasLtMatmulDescCreate);
LAMINA_IMPORT(cublas_library, cublasLtMatmulDescDestroy);
LAMINA_IMPORT(cublas_library, cublasLtMatmulDescSetAttribute);
LAMINA_IMPORT(cublas_library, cublasLtMatmulPreferenceCreate);
LAMINA_IMPORT(cublas_library, cublasLtMatmulPreferenceDestroy);
LAMINA_IMPORT(cublas_library, cublasLtMatmulPreferenceSetAttribute);
LAMINA_IMPORT(cublas_library, cublasLtMatrixLayoutCreate);
LAMINA_IMPORT(cublas_library, cublasLtMatrixLayoutDestroy);

LAMINA_IMPORT(cudnn_library, cudnnBackendCreateDescriptor);
LAMINA_IMPORT(cudnn_library, cudnnBackendDestroyDescriptor);
LAMINA_IMPORT(cudnn_library, cudnnBackendExecute);
LAMINA_IMPORT(cudnn_library, cudnnBackendFinalize);
LAMINA_IMPORT(cudnn_library, cudnnBackendGetAttribute);
LAMINA_IMPORT(cudnn_library, cudnnBackendSetAttribute);
LAMINA_IMPORT(cudnn_library, cudnnCreate);
LAMINA_IMPORT(cudnn_library, cudnnDestroy);
LAMINA_IMPORT(cudnn_library, cudnnGetErrorString);
LAMINA_IMPORT(cudnn_library, cudnnGetLastErrorString);
LAMINA_IMPORT(cudnn_library, cudnnGetVersion);
LAMINA_IMPORT(cudnn_library, cudnnSetStream);

}  // namespace lamina::cuda
