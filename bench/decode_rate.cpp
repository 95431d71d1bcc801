// Prints how many images a second this machine reads and decodes when it does nothing else.
//   decode_rate FOLDER THREADS
#include <atomic>
#include <chrono>
#include <cstdio>
#include <thread>

#include "ingot/vision.h"

int main(int count, char** words) {
  if (count != 3) return 2;
  const std::vector<std::filesystem::path> files(std::filesystem::directory_iterator(words[1]), {});
  std::atomic<size_t> next = 0;
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::jthread> threads(std::stoi(words[2]));
  for (std::jthread& thread : threads)
    thread = std::jthread([&] {
      for (size_t i = next++; i < files.size(); i = next++) ingot::vision::read_image(files[i]);
    });
  threads.clear();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::printf("%.1f\n", static_cast<double>(files.size()) / elapsed.count());
}
