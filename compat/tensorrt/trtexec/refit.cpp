#include "NvOnnxParser.h"
#include "trtexec.h"

namespace trtexec {
namespace {

void list_weights(nv::IRefitter& refitter) {
  constexpr const char* kRoles[] = {"Kernel", "Bias", "Shift", "Scale", "Constant"};
  const int32_t count = refitter.getAll(0, nullptr, nullptr);
  std::vector<const char*> layers(count);
  std::vector<nv::WeightsRole> roles(count);
  refitter.getAll(count, layers.data(), roles.data());
  for (int32_t i = 0; i < count; ++i) info("{}: {}", layers[i], kRoles[static_cast<int>(roles[i])]);
  std::vector<const char*> names(refitter.getAllWeights(0, nullptr));
  refitter.getAllWeights(static_cast<int32_t>(names.size()), names.data());
  for (const char* name : names) info("Named weights: {}", name);
}

}  // namespace

void refit(const Arguments& arguments, nv::ICudaEngine& engine, Logger& logger) {
  const bool refits = arguments.has("refitFromOnnx") || arguments.has("timeRefit");
  if (!refits && !arguments.has("dumpRefit")) return;
  const std::unique_ptr<nv::IRefitter> refitter(nv::createInferRefitter(engine, logger));
  if (!refitter) fail("The engine cannot be refitted; build it with --refit");
  if (arguments.has("dumpRefit")) list_weights(*refitter);
  if (arguments.has("refitFromOnnx")) {
    const std::unique_ptr<nvonnxparser::IParserRefitter> parser(
        nvonnxparser::createParserRefitter(*refitter, logger));
    if (!parser->refitFromFile(arguments.text("refitFromOnnx").c_str()))
      fail("The model does not suit the engine");
  }
  if (!refits) return;
  const double start = now_ms();
  if (!refitter->refitCudaEngine()) fail("The refit failed");
  info("Engine refitted in {:g} ms.", now_ms() - start);
}

}  // namespace trtexec
