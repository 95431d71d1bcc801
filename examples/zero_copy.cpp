// Runs frames through a model on a stream, in memory that the host and the GPU share. Nothing is
// copied, and the host makes each frame while the GPU works on the one before.
#include <ingot/ingot.h>

#include <algorithm>
#include <array>
#include <iostream>

namespace {

ingot::Buffer shared_memory(const ingot::Engine& engine, const ingot::Binding& binding) {
  if (binding.type != ingot::DataType::float32 || binding.bytes == 0)
    throw ingot::Error("'" + binding.name + "' must be float32, with a known size");
  return {engine.device(), ingot::MemoryKind::mapped, binding.bytes};
}

/// Stands for a camera: every value is the frame's number.
void capture(int frame, const ingot::Buffer& buffer) {
  std::fill_n(static_cast<float*>(buffer.data()), buffer.bytes() / sizeof(float),
              static_cast<float>(frame));
}

void report(int frame, const ingot::Buffer& buffer) {
  const auto* values = static_cast<const float*>(buffer.data());
  const float* largest = std::max_element(values, values + buffer.bytes() / sizeof(float));
  std::cout << "frame " << frame << ": the largest output is " << *largest << ", at "
            << largest - values << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw ingot::Error("usage: example_zero_copy MODEL");
  const ingot::Engine engine = ingot::Engine::open(argv[1]);
  const ingot::Binding& input = engine.inputs().at(0);
  const ingot::Binding& output = engine.outputs().at(0);
  const std::array frames = {shared_memory(engine, input), shared_memory(engine, input)};
  const ingot::Buffer result = shared_memory(engine, output);
  const ingot::Stream stream(engine.device());  // any cudaStream_t of your own will do as well
  ingot::Context context = engine.create_context();
  context.bind(output.name, result.data());

  capture(0, frames[0]);
  for (int frame = 0; frame < 4; ++frame) {
    context.bind(input.name, frames[frame % 2].data());
    context.enqueue(stream.handle());  // on a GPU it returns at once
    capture(frame + 1, frames[(frame + 1) % 2]);
    context.synchronize(stream.handle());
    report(frame, result);
  }
} catch (const ingot::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
