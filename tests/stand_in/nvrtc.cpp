// A stand-in for NVRTC. Its "code" is the source, which the stand-in driver can read.
#include <cstring>
#include <string>

#define EXPORTED extern "C" __attribute__((visibility("default"))) int

EXPORTED nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = 0;
  return 0;
}
EXPORTED nvrtcGetNumSupportedArchs(int*) { return 0; }
EXPORTED nvrtcGetSupportedArchs(int*) { return 0; }

EXPORTED nvrtcCreateProgram(std::string** program, const char* source) {
  *program = new std::string(source);
  return 0;
}
EXPORTED nvrtcDestroyProgram(std::string** program) {
  delete *program;
  return 0;
}
EXPORTED nvrtcCompileProgram() { return 0; }
EXPORTED nvrtcGetProgramLogSize() { return 0; }
EXPORTED nvrtcGetProgramLog() { return 0; }

EXPORTED nvrtcGetCUBINSize(const std::string* program, size_t* size) {
  *size = program->size() + 1;
  return 0;
}
EXPORTED nvrtcGetCUBIN(const std::string* program, char* code) {
  std::memcpy(code, program->c_str(), program->size() + 1);
  return 0;
}
EXPORTED nvrtcGetPTXSize(const std::string* program, size_t* size) {
  return nvrtcGetCUBINSize(program, size);
}
EXPORTED nvrtcGetPTX(const std::string* program, char* code) {
  return nvrtcGetCUBIN(program, code);
}
