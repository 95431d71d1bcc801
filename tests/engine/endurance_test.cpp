// What an unattended program meets: many threads, long runs, and a machine that lacks something. A
// GPU gets the full counts, and a CPU few enough to run under a sanitizer.
#include <dlfcn.h>

#include <cstring>
#include <future>
#include <thread>

#include "backend/cuda/backend.h"
#include "backend/cuda/driver.h"
#include "backend/devices.h"
#include "engine/engine_state.h"
#include "ingot/ingot.h"
#include "support/errors.h"
#include "support/graph_builder.h"
#include "support/resources.h"
#include "support/test_device.h"

namespace ingot::test {
namespace {

bool is_gpu() { return test_device().kind == Device::Kind::cuda; }

Options options() { return {.device = test_device(), .tune = false, .threads = 2}; }

const Shape kImage = is_gpu() ? Shape{2, 3, 56, 56} : Shape{1, 3, 10, 10};

/// A stem, three branches that are joined, a residual and a classifier, from "x" to "Gemm".
Graph network() {
  GraphBuilder g;
  const int64_t width = is_gpu() ? 64 : 4;
  const Attributes same{{"pads", Ints{1, 1, 1, 1}}},
      pooling{{"pads", Ints{1, 1, 1, 1}}, {"kernel_shape", Ints{3, 3}}};
  const auto layer = [&](const std::string& x, const Shape& weights) {
    return g.add("Relu", {g.conv(x, weights, weights[2] == 3 ? same : Attributes{})});
  };
  const std::string stem = layer(g.input({kFree, 3, kImage[2], kImage[3]}), {2 * width, 3, 3, 3});
  const std::string joined =
      g.add("Concat",
            {layer(stem, {width, 2 * width, 1, 1}),
             layer(layer(stem, {width, 2 * width, 1, 1}), {width, width, 3, 3}),
             layer(g.add("MaxPool", {stem}, pooling), {width, 2 * width, 1, 1})},
            {{"axis", int64_t{1}}});
  const std::string block =
      g.add("Relu", {g.add("Add", {g.conv(joined, {2 * width, 3 * width, 3, 3}, same), stem})});
  const std::string features = g.add("Flatten", {g.add("GlobalAveragePool", {block})});
  return g.finish({g.add("Gemm", {features, g.random({2 * width, 1000}), g.random({1000})})});
}

Engine build() {
  Options wanted = options();
  wanted.batch = kImage[0];
  return Engine::State::build(network(), wanted);
}

Tensor classify(Context& context, const Tensor& images) {
  return context.run({{"x", images}}).at("Gemm");
}

bool have_same_bits(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && std::memcmp(a.data(), b.data(), a.bytes()) == 0;
}

int64_t free_gpu_bytes() {
  if (!is_gpu()) return 0;
  const std::shared_ptr<void> current = open_processor(test_device())->make_current();
  size_t free = 0, total = 0;
  cuda::check(cuda::driver().memory_info(&free, &total), "ask for the free memory");
  return static_cast<int64_t>(free);
}

TEST(Endurance, EightContextsOnEightThreadsAgreeToTheBit) {
  constexpr unsigned kThreads = 8, kInputs = 13;
  const unsigned runs_each = is_gpu() ? 10'000 : 26;
  const Engine engine = build();
  std::vector<Tensor> inputs, answers;
  for (Context first = engine.create_context(); inputs.size() < kInputs;)
    answers.push_back(
        classify(first, inputs.emplace_back(random_tensor(kImage, inputs.size() + 1))));
  ASSERT_LT(relative_error(answers[0], evaluate(network(), {{"x", inputs[0]}})[0]),
            is_gpu() ? 5e-3 : 1e-5);
  ASSERT_FALSE(have_same_bits(answers[0], answers[1]));

  // Each thread takes the inputs in an order of its own, and the odd ones queue their work on bound
  // memory.
  const auto count_wrong = [&](unsigned thread) {
    Context context = engine.create_context();
    const Stream stream(engine.device());
    const Buffer in(engine.device(), MemoryKind::device, inputs[0].bytes());
    const Buffer out(engine.device(), MemoryKind::mapped, answers[0].bytes());
    context.bind("x", in.data());
    context.bind("Gemm", out.data());
    const auto classify_queued = [&](const Tensor& images) {
      stream.copy(in.data(), images.data(), images.bytes());
      context.enqueue(stream.handle());
      context.synchronize(stream.handle());
      return Tensor(DataType::float32, answers[0].shape(), out.data());
    };
    int wrong = 0;
    for (unsigned run = 0; run < runs_each; ++run) {
      const unsigned i = run * (thread + 1) % kInputs;
      wrong += !have_same_bits(
          thread % 2 ? classify_queued(inputs[i]) : classify(context, inputs[i]), answers[i]);
    }
    return wrong;
  };
  std::vector<std::future<int>> threads;
  while (threads.size() < kThreads)
    threads.push_back(std::async(std::launch::async, count_wrong, threads.size()));
  for (std::future<int>& wrong : threads) EXPECT_EQ(wrong.get(), 0);
}

TEST(Endurance, ThreadsMayMeetNewShapesAndSaveThePlanAtOnce) {
  const Engine engine = build();
  const Tensor image = random_tensor({1, 3, kImage[2], kImage[3]}, 1),
               answer = evaluate(network(), {{"x", image}})[0];
  const auto first_answer_in_batch = [&](int64_t batch) {
    Context context = engine.create_context();
    const Tensor images(DataType::float32, {batch, 3, kImage[2], kImage[3]});
    std::memcpy(images.data(), image.data(), image.bytes());
    const Tensor all = classify(context, images);
    engine.serialize();
    return Tensor(DataType::float32, answer.shape(), all.data()).clone();
  };
  std::vector<std::future<Tensor>> threads;
  for (const int64_t batch : {3, 4, 3, 5})
    threads.push_back(std::async(std::launch::async, first_answer_in_batch, batch));
  for (std::future<Tensor>& got : threads)
    EXPECT_LT(relative_error(got.get(), answer), is_gpu() ? 5e-3 : 1e-5);
}

TEST(Endurance, ASecondThreadInAContextIsRefused) {
  // The layer calls in from another thread while the first is sure to be inside.
  struct Intruder : CustomLayer {
    explicit Intruder(std::optional<Context>& context) : context(context) {}
    std::vector<TensorType> infer(const std::vector<TensorType>& inputs) override { return inputs; }
    bool runs_on(Device::Kind device) const override { return device == Device::Kind::cpu; }
    void run(const Call& call) override {
      std::jthread([&] {
        EXPECT_ERROR(context->run({}), "in use by another thread; create one for each");
      }).join();
      *static_cast<float*>(call.outputs[0].data) = 7;
    }
    std::optional<Context>& context;
  };
  std::optional<Context> context;
  register_custom_layer("Intruder", "1",
                        [&](const Attributes&) { return std::make_unique<Intruder>(context); });
  GraphBuilder g;
  context = Engine::State::build(g.finish({g.add("Intruder", {g.input({})})}), options())
                .create_context();
  for (int run = 0; run < 2; ++run)
    EXPECT_EQ(*context->run({{"x", make_scalar(1.0f)}}).at("Intruder").data<float>(), 7);
}

TEST(Endurance, MemoryStaysFlatOverRoundsOfLoadRunAndDestroyInAnyOrder) {
  const std::string plan = build().serialize();
  const Tensor images = random_tensor(kImage, 1);
  std::array order{0, 1, 2, 3};
  Tensor answer;
  const auto rounds = [&](int count) {
    while (count-- > 0) {
      std::optional engine = Engine::deserialize(plan.data(), plan.size(), options());
      std::optional context = engine->create_context();
      std::optional<Stream> stream(engine->device());
      std::optional<Buffer> arena(std::in_place, engine->device(), MemoryKind::device,
                                  context->arena_bytes());
      if (count % 2 == 0) context->set_arena(arena->data(), arena->bytes());
      const Tensor got = classify(*context, images);
      ASSERT_TRUE(have_same_bits(got, answer ? answer : answer = got));
      std::ranges::next_permutation(order);
      for (const int victim : order) {
        if (victim == 0) engine.reset();
        if (victim == 1) context.reset();
        if (victim == 2) stream.reset();
        if (victim == 3) arena.reset();
        if (victim == 0 && context && arena) {
          ASSERT_TRUE(have_same_bits(classify(*context, images), answer));
        }
      }
    }
  };
  rounds(is_gpu() ? 24 : 4);  // allocators and the driver fill their pools
  const int64_t heap = heap_bytes(), resident = resident_bytes(), gpu = free_gpu_bytes(),
                files = open_files();
  const int count = is_sanitized() ? 24 : 200;
  rounds(count);
  const int64_t more_heap = heap_bytes() - heap, more_resident = resident_bytes() - resident,
                more_gpu = gpu - free_gpu_bytes();
  fmt::print("after {} rounds: heap {:+} bytes, resident {:+}, GPU {:+}\n", count, more_heap,
             more_resident, more_gpu);
  EXPECT_LT(more_heap, count * 1024);
  EXPECT_LT(more_gpu, 4 << 20);  // it is handed out 2 MiB at a time
  EXPECT_EQ(open_files(), files);
  if (is_sanitized()) return;  // which holds on to what is freed
  EXPECT_LT(more_resident, 8 << 20);
}

TEST(Endurance, RunningOutOfMemoryIsAnErrorThatLeavesTheContextUsable) {
  const char* const message = is_gpu() ? "MiB are free; use a smaller batch" : "out of host memory";
  EXPECT_ERROR(Buffer(test_device(), MemoryKind::device, size_t{1} << (is_gpu() ? 40 : 48)),
               message);

  // The outer product needs a terabyte in float32.
  GraphBuilder g;
  const std::string column = g.input({kFree, 1}),
                    products = g.add("MatMul", {column, g.add("Transpose", {column})});
  const Graph graph = g.finish({g.add("ReduceMax", {products, g.ints({1})})});
  Context context = Engine::State::build(graph, options()).create_context();
  std::ifstream policy("/proc/sys/vm/overcommit_memory");
  if (is_gpu() || policy.get() != '1') {  // else Linux promises any amount
    EXPECT_ERROR(context.run({{column, Tensor(DataType::float32, {500'000, 1})}}), message);
  }
  EXPECT_THAT(
      to_vector<float>(context.run({{column, make_tensor<float>({2, 1}, {2, 3})}}).at("ReduceMax")),
      testing::ElementsAre(6, 9));
}

/// Libraries are opened once in a process, so each of these tests starts a new one. It prints what
/// it meets.
class EnduranceDeathTest : public testing::Test {
 protected:
  void SetUp() override { testing::GTEST_FLAG(death_test_style) = "threadsafe"; }

  [[noreturn]] static void build_with_and_without_asking_for_a_gpu() {
    set_log_sink(
        [](Severity, std::string_view message) { fmt::print(stderr, "log: {}\n", message); });
    try {
      Engine::State::build(network(), {.device = {Device::Kind::cuda}});
    } catch (const Error& error) {
      fmt::print(stderr, "error: {}\n", error.what());
    }
    _exit(Engine::State::build(network(), {.tune = false}).device().kind == Device::Kind::cpu ? 0
                                                                                              : 1);
  }
};

TEST_F(EnduranceDeathTest, AnOldDriverIsNamedWithTheRemedy) {
  const auto programs = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  EXPECT_EXIT(
      {
        if (!dlopen((programs / "../lib/libingot_old_driver.so").c_str(), RTLD_NOW))
          fail("{}", dlerror());
        build_with_and_without_asking_for_a_gpu();
      },
      testing::ExitedWithCode(0),
      "error: the NVIDIA driver supports CUDA 11.8; install one for CUDA 12.*log: running on the "
      "CPU: .*CUDA 11.8");
}

TEST_F(EnduranceDeathTest, AMissingNvrtcIsNamedWithTheRemedy) {
  EXPECT_EXIT(
      {
        setenv("INGOT_NVRTC", "/no/such/libnvrtc.so", 1);
        if (is_gpu()) build_with_and_without_asking_for_a_gpu();
        try {
          cuda::require_compiler();
        } catch (const Error& error) {
          fmt::print(stderr, "error: {}\n", error.what());
        }
        _exit(0);
      },
      testing::ExitedWithCode(0),
      "error: .*NVRTC ./no/such/libnvrtc.so. was not found; install the CUDA toolkit");
}

TEST_F(EnduranceDeathTest, WithoutAGpuOnlyTheAutomaticChoiceTakesTheCpu) {
  EXPECT_EXIT((setenv("CUDA_VISIBLE_DEVICES", "", 1), build_with_and_without_asking_for_a_gpu()),
              testing::ExitedWithCode(0),
              "error: .*(no NVIDIA driver|shows no GPU).*log: running on the CPU: ");
}

}  // namespace
}  // namespace ingot::test
