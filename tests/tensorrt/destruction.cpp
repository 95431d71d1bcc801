// Destroys the objects in every order, and uses those that are left after each step.
// AddressSanitizer is the judge.
#include <NvOnnxParser.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "host_plugins.h"
#include "support/one_node_onnx.h"

#define REQUIRE(condition) \
  if (!(condition))        \
  std::fprintf(stderr, "line %d: not true: %s\n", __LINE__, #condition), std::exit(1)

namespace {

using namespace trt_test;

struct Quiet : ILogger {
  void log(Severity, const char*) override {}
} logger;

using TimesCreator = Creator<TimesDynamic>;
REGISTER_TENSORRT_PLUGIN(TimesCreator);

const std::string kModel = ingot::test::one_node_onnx("TimesDynamic", {2}, "com.example", 3);

struct Objects {
  Objects() {
    REQUIRE(parser->parse(kModel.data(), kModel.size()));
    config->addOptimizationProfile(builder->createOptimizationProfile());
    config->setTimingCache(*std::unique_ptr<ITimingCache>(config->createTimingCache(nullptr, 0)),
                           false);
    engine.reset(builder->buildEngineWithConfig(*network, *config));
    REQUIRE(engine);
  }

  void load() {
    plan.reset(engine->serialize());
    engine.reset();
    engine.reset(runtime->deserializeCudaEngine(plan->data(), plan->size()));
    REQUIRE(engine);
  }

  void use() const {
    if (network) REQUIRE(network->getOutput(0)->getDimensions().d[0] == 2);
    if (parser) REQUIRE(!parser->parse(kModel.data(), kModel.size()));
    if (builder && network && config)
      REQUIRE(std::unique_ptr<IHostMemory>(builder->buildSerializedNetwork(*network, *config)));
    if (config) REQUIRE(std::unique_ptr<IHostMemory>(config->getTimingCache()->serialize()));
    if (engine) REQUIRE(engine->getBindingIndex("y") == 1);
    if (inspector) REQUIRE(inspector->getEngineInformation(LayerInformationFormat::kJSON));
    float x[] = {1, 2}, y[] = {0, 0};
    void* bindings[] = {x, y};
    if (context)
      REQUIRE(context->executeV2(bindings) && y[1] == 6 &&
              context->getEngine().getNbBindings() == 2);
  }

  void destroy(char initial) {
    switch (initial) {
      case 'b': return builder.reset();
      case 'n': return network.reset();
      case 'c': return config.reset();
      case 'p': return parser.reset();
      case 'e': return engine.reset();
      case 'x': return context.reset();
      case 'i': return inspector.reset();
      case 'r': return runtime.reset();
      default: return plan.reset();
    }
  }

  std::unique_ptr<IBuilder> builder{createInferBuilder(logger)};
  std::unique_ptr<INetworkDefinition> network{builder->createNetworkV2(1)};
  std::unique_ptr<IBuilderConfig> config{builder->createBuilderConfig()};
  std::unique_ptr<nvonnxparser::IParser> parser{nvonnxparser::createParser(*network, logger)};
  std::unique_ptr<IRuntime> runtime{createInferRuntime(logger)};
  std::unique_ptr<IHostMemory> plan;
  std::unique_ptr<ICudaEngine> engine;
  std::unique_ptr<IExecutionContext> context;
  std::unique_ptr<IEngineInspector> inspector;
};

/// `order` has a letter of `Objects::destroy` for each object.
int try_every_order(std::string order, bool through_plan) {
  int count = 0;
  std::ranges::sort(order);
  do {
    Objects objects;
    if (through_plan) {
      for (const char initial : {'b', 'n', 'c', 'p'}) objects.destroy(initial);
      objects.load();
      objects.inspector.reset(objects.engine->createEngineInspector());
    }
    objects.context.reset(objects.engine->createExecutionContext());
    for (const char initial : order) {
      objects.destroy(initial);
      objects.use();
    }
    REQUIRE(live_plugins == 0 && running_plugins == 0);
    ++count;
  } while (std::ranges::next_permutation(order).found);
  return count;
}

}  // namespace

int main() {
  std::printf("%d orders\n", try_every_order("bncpex", false) + try_every_order("rexih", true));
}
