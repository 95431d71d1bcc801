#include "passes/simplify.h"

#include "passes/passes.h"

namespace ingot {

void simplify(Graph& graph) {
  remove_unused(graph);
  for (const auto pass : {bypass_identities, fold_constants, recognise_layer_norm, recognise_gelu, fold_padding,
                          fold_scales, hoist_quantization}) {
    pass(graph);
    remove_unused(graph);
  }
}

}  // namespace ingot
