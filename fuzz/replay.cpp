// Without libFuzzer, `ingot_fuzz --target=NAME FOLDER` feeds the target each file in the folder.
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "targets.h"

int main(int count, char** arguments) {
  const ingot::fuzz::Target& target = ingot::fuzz::chosen_target(count, arguments);
  int fed = 0;
  for (const auto& entry : std::filesystem::directory_iterator(arguments[count - 1])) {
    std::fprintf(stderr, "%s\n", entry.path().c_str());
    std::ifstream file(entry.path(), std::ios::binary);
    target.try_on(std::string(std::istreambuf_iterator<char>(file), {}));
    ++fed;
  }
  return fed > 0 ? 0 : 1;
}
