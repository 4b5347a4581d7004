# cmake -DFOLDER=... -DOUTPUT=... -P embed_kernels.cmake: writes the kernel templates as string literals.
file(GLOB_RECURSE names RELATIVE ${FOLDER} ${FOLDER}/*.cuh ${FOLDER}/*.hpp)
set(entries "")
foreach(name ${names})
  file(READ ${FOLDER}/${name} text)
  string(APPEND entries "    {\"${name}\", R\"kernel(${text})kernel\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"cuda/toolchain/nvrtc.hpp\"

std::span<const ingot::cuda::KernelFile> ingot::cuda::kernel_files() {
  static constexpr KernelFile files[] = {
${entries}  };
  return files;
}
")
