#include "table.h"

/// It ends with an entry that has no name.
extern "C" TENSORRTAPI const ingot::trt::python::Entry* ingot_tensorrt_calls() {
  using namespace ingot::trt::python;
  static const std::vector<Entry> table = [] {
    std::vector<Entry> all;
    for (const std::vector<Entry>& part :
         {network_calls(), engine_calls(), callback_makers(), plugin_calls()})
      all.insert(all.end(), part.begin(), part.end());
    all.push_back({});
    return all;
  }();
  return table.data();
}
