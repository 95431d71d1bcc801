// Kernel cases for the steps that pick elements by their values, or combine them along lines.
#include "backend/harness.h"

namespace ingot::test {
namespace {

KernelCase top_k(const std::string& name, const Shape& input, DataType type, int64_t axis,
                 int64_t k, int64_t largest = 1) {
  return {name, [=](GraphBuilder& g) {
            const Attributes attributes{{"axis", axis}, {"largest", largest}};
            return g.add_many("TopK", {g.input(input, type), g.ints({k})}, attributes, 2);
          }};
}

/// Each way of breaking ties, along one axis.
KernelCase arg_best(const std::string& name, const Shape& input, DataType type, int64_t axis) {
  return {name, [=](GraphBuilder& g) {
            const std::string x = g.input(input, type);
            return std::vector{
                g.add("ArgMax", {x}, {{"axis", axis}, {"keepdims", int64_t{0}}}),
                g.add("ArgMin", {x}, {{"axis", axis}, {"select_last_index", int64_t{1}}})};
          }};
}

/// Boxes are scattered over a few times their size, so that many are kept and many are not.
KernelCase suppression(const std::string& name, const Shape& boxes, const Shape& scores,
                       int64_t most_kept, float most_overlap, const Attributes& attributes = {}) {
  return {name, [=](GraphBuilder& g) {
            const std::vector inputs{g.input(boxes), g.input(scores), g.ints({most_kept}),
                                     g.scalar(most_overlap), g.scalar(-0.5f)};
            return g.add_many("Suppress", inputs, attributes, 2);
          }};
}

KernelCase best_boxes(const std::string& name, const Shape& boxes, const Shape& scores,
                      Attributes attributes) {
  attributes.insert({{"most_overlap", 0.3f}, {"least_score", 0.25f}});
  return {name, [=](GraphBuilder& g) {
            return g.add_many("BestBoxes", {g.input(boxes), g.input(scores)}, attributes, 3);
          }};
}

/// For 2 images, with 3 classes and 4 boxes on each of 5x6 cells.
KernelCase detection_output(const std::string& name, int64_t box_sets, Attributes attributes) {
  attributes.insert({{"num_classes", int64_t{3}},
                     {"share_location", int64_t{box_sets == 1}},
                     {"confidence_threshold", 0.5f}});
  return {name, [=](GraphBuilder& g) {
            using Floats = std::vector<float>;
            const std::string priors = g.add("PriorBox", {g.ints({5, 6}), g.ints({50, 60})},
                                             {{"min_sizes", Floats{12}},
                                              {"max_sizes", Floats{24}},
                                              {"aspect_ratios", Floats{2, 0.5f}},
                                              {"variances", Floats{0.1f, 0.1f, 0.2f, 0.2f}}});
            const std::vector inputs{g.input({2, 120 * box_sets * 4}), g.input({2, 120 * 3}),
                                     priors};
            return std::vector{g.add("DetectionOutput", inputs, attributes)};
          }};
}

KernelCase cumulative(const std::string& name, const std::string& op, const Shape& input,
                      DataType type, int64_t axis, const Attributes& attributes = {}) {
  return {name, [=](GraphBuilder& g) {
            const std::string along = g.constant(make_scalar(axis));
            return std::vector{g.add(op, {g.input(input, type), along}, attributes)};
          }};
}

}  // namespace

std::vector<KernelCase> selection_cases() {
  using Names = std::vector<std::string>;
  using std::string;
  return {
      top_k("top_k_of_long_rows", {3, 1031}, DataType::float32, -1, 37),
      top_k("top_k_of_a_middle_axis", {2, 67, 5}, DataType::float16, 1, 9, 0),
      top_k("top_k_among_ties", {4, 300}, DataType::int64, 1, 300),
      top_k("top_k_of_bytes", {515, 2}, DataType::uint8, 0, 1, 0),
      top_k("top_k_of_a_long_line", {2, 9001}, DataType::float32, 1, 300),
      top_k("top_k_of_a_long_line_of_ties", {9001}, DataType::int32, 0, 700, 0),
      top_k("top_k_of_few_among_ties", {2, 24001}, DataType::int32, 1, 100),
      top_k("top_k_of_everything", {4500}, DataType::float16, 0, 4500),
      arg_best("best_of_classes", {2, 19, 7, 45}, DataType::float32, 1),
      arg_best("best_of_long_rows", {5, 1031}, DataType::int64, -1),
      {"best_with_nans",
       [](GraphBuilder& g) {
         const string roots =
             g.add("Sqrt", {g.add("Cast", {g.input({70, 3}, DataType::int32)}, {{"to", kOne}})});
         return Names{g.add("ArgMax", {roots}, {{"axis", kOne}}),
                      g.add("ArgMin", {roots}, {{"axis", kOne}})};
       }},
      suppression("suppression_in_classes", {2, 150, 4}, {2, 3, 150}, 20, 0.3f),
      suppression("suppression_of_several_batches", {1, 2600, 4}, {1, 1, 2600}, 2600, 0.4f),
      suppression("suppression_with_boxes_for_each_class", {2, 2, 90, 4}, {2, 2, 90}, 90, 0.1f,
                  {{"center_point_box", kOne}, {"candidates", int64_t{40}}}),
      best_boxes("best_boxes", {2, 1, 150, 4}, {2, 5, 150}, {{"most_kept", int64_t{30}}}),
      best_boxes("best_boxes_with_spare_places", {2, 3, 9, 4}, {2, 3, 9},
                 {{"most_kept", int64_t{40}}, {"background", kOne}, {"candidates", int64_t{3}}}),
      detection_output("detection_output", 1,
                       {{"code_type", "center_size"}, {"keep_top_k", int64_t{20}}}),
      detection_output("detection_output_of_crossed_corners", 3,
                       {{"variance_encoded_in_target", kOne}, {"top_k", int64_t{50}}}),
      detection_output("detection_output_with_no_background", 1,
                       {{"code_type", "corner_size"}, {"background_label_id", -kOne}}),
      cumulative("running_sums_of_rows", "CumSum", {3, 1031}, DataType::float32, 1),
      cumulative("running_sums_backwards", "CumSum", {2, 37, 300}, DataType::int64, 1,
                 {{"reverse", kOne}, {"exclusive", kOne}}),
      cumulative("running_products", "CumProd", {9}, DataType::float32, 0),
      {"reductions_of_integers",
       [](GraphBuilder& g) {
         const string x = g.input({3, 5, 40}, DataType::int64), axes = g.ints({0, 2});
         return Names{g.add("ReduceSum", {x, axes}), g.add("ReduceMin", {x, g.ints({1})}),
                      g.add("ReduceProd", {x, g.ints({0})}),
                      g.add("ReduceMax", {g.input({40, 2}, DataType::boolean), g.ints({1})})};
       }},
      {"top_k_with_nans",
       [](GraphBuilder& g) {
         // Square roots keep the order of whole numbers even in float16.
         const string x = g.add("Cast", {g.input({2, 70}, DataType::int32)}, {{"to", kOne}});
         const string roots = g.add("Sqrt", {x}), k = g.ints({50});
         return Names{g.add_many("TopK", {roots, k}, {}, 2)[1],
                      g.add_many("TopK", {roots, k}, {{"largest", int64_t{0}}}, 2)[1]};
       }},
      {"top_k_between_other_steps",
       [](GraphBuilder& g) {
         const string x = g.add("Transpose", {g.input({40, 3}, DataType::int32)});
         const Names best = g.add_many("TopK", {x, g.ints({7})}, {}, 2);
         return Names{g.add("Cast", {best[0]}, {{"to", kOne}}),
                      g.add("Cast", {best[1]}, {{"to", kOne}})};
       }},
      {"compact",
       [](GraphBuilder& g) {
         const string small = g.input({1}, DataType::boolean), x = g.input({3, 1111});
         Names outputs;
         for (const string& mask :
              {small, g.add("Greater", {x, g.scalar(0.5f)}), g.add("Greater", {x, g.scalar(99)}),
               g.add("Less", {x, g.scalar(99)})})
           for (const string& output : g.add_many("Compact", {mask}, {}, 2))
             outputs.push_back(output);
         return outputs;
       }},
  };
}

}  // namespace ingot::test
