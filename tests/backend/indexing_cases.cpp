// Kernel cases for the steps that read or write at places that a run decides.
#include "backend/harness.h"

namespace ingot::test {
namespace {

KernelCase grid_sample(const std::string& name, const Shape& images, const Shape& grid,
                       const std::string& mode, const std::string& padding, int64_t aligns) {
  return {name, [=](GraphBuilder& g) {
            const Attributes attributes{
                {"mode", mode}, {"padding_mode", padding}, {"align_corners", aligns}};
            const std::string y = g.add("GridSample", {g.input(images), g.input(grid)}, attributes);
            return std::vector{g.add("Relu", {y})};
          }};
}

/// Some regions are upside down, and some leave the image.
KernelCase roi_align(const std::string& name, int64_t channels, Attributes attributes) {
  attributes.insert(
      {{"output_height", int64_t{3}}, {"output_width", int64_t{2}}, {"spatial_scale", 5.0f}});
  return {name, [=](GraphBuilder& g) {
            const std::string images = g.input({4, channels, 9, 11});
            const std::string corners = g.add("Add", {g.input({23, 4}), g.scalar(0.8f)});
            const std::string owners = g.add("Abs", {g.input({23}, DataType::int64)});
            return std::vector{g.add("RoiAlign", {images, corners, owners}, attributes)};
          }};
}

KernelCase deformed(const std::string& name, int64_t groups, int64_t offset_groups, bool has_mask) {
  return {name, [=](GraphBuilder& g) {
            const int64_t taps = 6 * offset_groups;
            std::vector inputs{g.input({2, 16, 9, 8}), g.random({10, 16 / groups, 3, 2}, 0.2f),
                               g.input({2, 2 * taps, 5, 7})};
            if (has_mask) inputs.insert(inputs.end(), {g.random({10}), g.input({2, taps, 5, 7})});
            const Attributes attributes{{"group", groups},
                                        {"offset_group", offset_groups},
                                        {"strides", Ints{2, 1}},
                                        {"dilations", Ints{1, 2}},
                                        {"pads", Ints{1, 0, 1, 1}}};
            return std::vector{g.add("DeformConv", inputs, attributes)};
          }};
}

/// Indices lie in -3..3, so most places are written many times.
KernelCase scatter(const std::string& name, const std::string& op, const std::vector<Shape>& shapes,
                   DataType type, const Attributes& attributes) {
  return {name, [=](GraphBuilder& g) {
            const std::vector inputs{g.input(shapes[0], type), g.input(shapes[1], DataType::int64),
                                     g.input(shapes[2], type)};
            return std::vector{g.add(op, inputs, attributes)};
          }};
}

Attributes reducing(const std::string& reduction) { return {{"reduction", reduction}}; }

}  // namespace

std::vector<KernelCase> indexing_cases() {
  using enum DataType;
  return {
      grid_sample("sampling_many_channels", {2, 35, 7, 9}, {2, 5, 6, 2}, "linear", "zeros", 0),
      grid_sample("sampling_planes", {2, 3, 7, 9}, {2, 11, 13, 2}, "cubic", "reflection", 1),
      grid_sample("sampling_nearest", {1, 8, 5, 4}, {1, 9, 9, 2}, "nearest", "reflection", 0),
      grid_sample("sampling_volumes", {2, 9, 3, 4, 5}, {2, 2, 3, 7, 3}, "linear", "border", 1),
      roi_align("regions_by_average", 19, {{"sampling_ratio", int64_t{2}}}),
      roi_align("regions_of_adaptive_samples", 3, {}),
      roi_align("regions_by_maximum", 8,
                {{"mode", std::string("max")},
                 {"coordinate_transformation_mode", std::string("output_half_pixel")}}),
      deformed("deformed_and_masked", 1, 2, true),
      deformed("deformed_in_groups", 2, 1, false),
      scatter("scatter_of_rows", "ScatterND", {{5, 6, 37}, {3, 9, 2}, {3, 9, 37}}, float16, {}),
      scatter("scatter_of_many_sums", "ScatterND", {{7, 9, 5}, {4500, 3}, {4500}}, int64,
              reducing("add")),
      scatter("scatter_of_maxima", "ScatterElements", {{6, 5}, {20, 4}, {20, 4}}, float32,
              reducing("max")),
      {"scatter_by_repeated_indices",
       [](GraphBuilder& g) {
         const std::string indices = g.add("Expand", {g.input({30, 1}, int32), g.ints({30, 11})});
         const std::vector inputs{g.input({8, 11}), indices, g.input({30, 11})};
         return std::vector{g.add("ScatterElements", inputs, reducing("add"))};
       }},
      {"scatter_to_known_places",
       [](GraphBuilder& g) {
         const std::string rows = g.constant(make_tensor({3, 1}, Ints{4, -5, 4}));
         const std::string columns = g.constant(make_tensor({2, 2}, Ints{6, 0, 1, 1}));
         const std::string x = g.add("ScatterND", {g.input({6, 7}), rows, g.input({3, 7})});
         return std::vector{
             g.add("ScatterElements", {x, columns, g.input({2, 2})}, {{"axis", int64_t{1}}})};
       }},
      {"gather_by_tuples",
       [](GraphBuilder& g) {
         const std::string x = g.input({4, 5, 6, 3}, int32);
         const Attributes in_batches{{"batch_dims", int64_t{1}}};
         return std::vector{g.add("GatherND", {x, g.input({7, 1}, int64)}),
                            g.add("GatherND", {x, g.input({3}, int64)}),
                            g.add("GatherND", {x, g.input({4, 9, 2}, int64)}, in_batches)};
       }},
      {"pooling_undone",
       [](GraphBuilder& g) {
         const Attributes halving{{"kernel_shape", Ints{2, 2}}, {"strides", Ints{2, 2}}};
         // Whole numbers are the same in every precision, and so have the same ties.
         const std::string x = g.add("Cast", {g.input({2, 19, 6, 8}, int32)}, {{"to", int64_t{1}}});
         const std::vector pooled = g.add_many("MaxPool", {x}, halving, 2);
         const Attributes overlapping{{"kernel_shape", Ints{3, 2}},
                                      {"strides", Ints{2, 1}},
                                      {"dilations", Ints{1, 2}},
                                      {"pads", Ints{1, 1, 1, 1}},
                                      {"ceil_mode", int64_t{1}}};
         return std::vector{g.add("MaxUnpool", pooled, halving),
                            g.add_many("MaxPool", {x}, overlapping, 2)[1]};
       }},
      {"reversed_sequences",
       [](GraphBuilder& g) {
         const std::string lengths = g.add("Abs", {g.input({5}, int64)});
         return std::vector{g.add("ReverseSequence", {g.input({9, 5, 21}), lengths})};
       }},
      {"index_arithmetic",
       [](GraphBuilder& g) {
         // Beyond what a float32 holds exactly.
         const std::string large = g.add("Mul", {g.input({9, 41}, int64), g.ints({123456789013})});
         const std::string doubled = g.add("Mul", {g.input({41}, int64), g.ints({2})});
         const std::string odd = g.add("Add", {doubled, g.ints({1})});
         const std::string is_less = g.add("Less", {large, odd});
         const std::string wrapped = g.add("Cast", {large}, {{"to", int64_t{6}}});
         return std::vector{g.add("Div", {large, odd}), g.add("Mod", {large, odd}),
                            g.add("Mod", {large, g.ints({80})}, {{"fmod", int64_t{1}}}),
                            g.add("Where", {is_less, g.add("Neg", {large}), odd}),
                            g.add("Mul", {wrapped, wrapped})};
       }},
  };
}

}  // namespace ingot::test
