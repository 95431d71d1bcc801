# Writes the .cuh files of FOLDER to OUTPUT as the definition of kernel_files().
file(GLOB names RELATIVE ${FOLDER} ${FOLDER}/*.cuh)
set(entries "")
foreach(name IN LISTS names)
  file(READ ${FOLDER}/${name} text)
  string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"backend/cuda/compiler.h\"
std::span<const ingot::cuda::KernelFile> ingot::cuda::kernel_files() {
  static constexpr KernelFile kFiles[] = {\n${entries}};
  return kFiles;
}\n")
