#include "lower/rules/rules.h"

namespace ingot {

void add_image_rules(Rules& rules) {
  rules["ResizeImages"] = [](StepBuilder& builder) {
    const View pixels = builder.dense(builder.input(0), DataType::uint8);
    const View layouts = builder.dense(builder.input(1), DataType::int64);
    const ResizeImages resize{builder.node().get<int64_t>("antialias", 0) != 0};
    const View images = builder.allocate(DataType::uint8, builder.output().shape);
    builder.emit(resize, {pixels, layouts}, images);
    builder.set_output(images);
    return true;
  };
}

}  // namespace ingot
