#include <cmath>
#include <limits>
#include <utility>

#include "ops/arrays.h"
#include "ops/geometry.h"

namespace ingot {
namespace ops {
namespace {

std::vector<size_t> reduced_axes(const ShapeCall& call) {
  std::vector<size_t> axes =
      call.length(1) > 0 ? resolve_axes(call.ints(1), call.rank(0)) : std::vector<size_t>();
  if (axes.empty() && !call.flag("noop_with_empty_axes")) return axis_range(0, call.rank(0));
  std::ranges::sort(axes);
  return axes;
}

Sizes reduced_sizes(const ShapeCall& call, const std::vector<size_t>& axes) {
  Sizes sizes;
  for (size_t axis = 0; axis < call.rank(0); ++axis) {
    if (std::ranges::count(axes, axis) == 0)
      sizes.push_back(call.sizes(0)[axis]);
    else if (call.flag("keepdims", true))
      sizes.push_back(1);
  }
  return sizes;
}

Types reduce_types(const ShapeCall& call) {
  const size_t named_count = call.length(1);
  if (call.varies(1) && named_count > 0) {
    call.expect_least_rank(0, named_count);
    const size_t dropped_count = call.flag("keepdims", true) ? 0 : named_count;
    return {{call.type(0), call.unknown_sizes(call.rank(0) - dropped_count)}};
  }
  return {{call.type(0), reduced_sizes(call, reduced_axes(call))}};
}

template <class T, class Function>
Results reduce_as(const Call& call, Function function) {
  const Tensor rows = to_rows(call.value(0).cast(type_of<T>()), reduced_axes(call));
  const Tensor y(type_of<T>(), call.output_shape());
  for (int64_t i = 0; i < y.size(); ++i) y.data<T>()[i] = static_cast<T>(function(row<T>(rows, i)));
  return {y};
}

/// For a function of a row that is exact on integers too.
template <class Function>
Results reduce_exactly(const Call& call) {
  return with_wide_type(call.type(0), [&]<class T>(T) { return reduce_as<T>(call, Function()); });
}

template <class Function>
Results reduce_reals(const Call& call) {
  return reduce_as<double>(call, Function());
}

template <class T, class Term>
auto sum(std::span<T> x, Term term) {
  auto total = wrapping(T{});
  for (const T value : x) total += term(value);
  return total;
}

using Sum = decltype([](auto x) { return sum(x, [](auto v) { return wrapping(v); }); });
using SumOfSquares =
    decltype([](auto x) { return sum(x, [](auto v) { return wrapping(v) * wrapping(v); }); });
using L1 = decltype([](auto x) {
  return sum(x, [](auto v) { return v < 0 ? -wrapping(v) : wrapping(v); });
});
using L2 = decltype([](auto x) { return std::sqrt(SumOfSquares()(x)); });
using Mean = decltype([](auto x) { return Sum()(x) / static_cast<double>(x.size()); });
using LogSum = decltype([](auto x) { return std::log(Sum()(x)); });

struct Product {
  template <class T>
  auto operator()(std::span<T> x) const {
    auto product = wrapping(T{1});
    for (const T value : x) product *= wrapping(value);
    return product;
  }
};

struct LogSumExp {
  double operator()(std::span<double> x) const {
    const double largest = x.empty() ? 0 : std::ranges::max(x);
    const double shift = std::isfinite(largest) ? largest : 0;
    return shift + std::log(sum(x, [&](double value) { return std::exp(value - shift); }));
  }
};

/// A NaN wins. With no elements it gives the value of the type that would lose to any other.
template <class Better>
Results reduce_to_best(const Call& call) {
  if (call.value(0).size() == 0) {
    const bool seeks_largest = Better()(1, 0);
    const double worst = std::numeric_limits<double>::infinity() * (seeks_largest ? -1 : 1);
    const Tensor value =
        call.type(0) == DataType::boolean ? make_scalar(!seeks_largest) : make_scalar(worst);
    return {broadcast_to(value, call.output_shape())};
  }
  return with_wide_type(call.type(0), [&]<class T>(T) {
    return reduce_as<T>(call, [](std::span<T> x) {
      T best = x.front();
      for (const T value : x)
        if (Better()(value, best) || std::isnan(value)) best = value;
      return best;
    });
  });
}

Types arg_types(const ShapeCall& call) {
  if (call.sizes(0)[call.axis(0)].is(0)) call.reject(0, "have elements along the axis");
  return {{DataType::int64, reduced_sizes(call, {call.axis(0)})}};
}

template <class Better>
Results arg_best(const Call& call) {
  const bool takes_last = call.flag("select_last_index");
  const Tensor y(DataType::int64, call.output_shape());
  with_wide_type(call.type(0), [&]<class T>(T) {
    const Tensor rows = to_rows(call.value(0).cast(type_of<T>()), {call.axis(0)});
    for (int64_t i = 0; i < y.size(); ++i) {
      const std::span<T> x = row<T>(rows, i);
      int64_t& best = y.data<int64_t>()[i];
      // A NaN wins, as in NumPy and PyTorch.
      const auto beats = [](T a, T b) {
        return Better()(a, b) || (std::isnan(a) && !std::isnan(b));
      };
      best = 0;
      for (int64_t j = 1; j < std::ssize(x); ++j)
        if (takes_last ? !beats(x[best], x[j]) : beats(x[j], x[best])) best = j;
    }
  });
  return {y};
}

Types cumulative_types(const ShapeCall& call) {
  if (!call.varies(1)) resolve_axis(call.integer(1), call.rank(0));
  return like_input(call);
}

template <class Combine, int kNeutral>
Results accumulate(const Call& call) {
  const size_t axis = resolve_axis(call.integer(1), call.rank(0));
  const bool is_exclusive = call.flag("exclusive");
  const bool is_reverse = call.flag("reverse");
  return with_wide_type(call.type(0), [&]<class T>(T) -> Results {
    const Tensor rows = to_rows(call.value(0).cast(type_of<T>()), {axis}).clone();
    for (int64_t i = 0; i < rows.shape()[0]; ++i) {
      const std::span<T> x = row<T>(rows, i);
      T total = kNeutral;
      for (size_t j = 0; j < x.size(); ++j) {
        T& value = x[is_reverse ? x.size() - 1 - j : j];
        const T before = std::exchange(total, Combine()(wrapping(total), wrapping(value)));
        value = is_exclusive ? before : total;
      }
    }
    return {from_rows(rows, call.shape(0), {axis})};
  });
}

Operator reduction(std::string_view name, Results (*run)(const Call&),
                   std::string_view inputs = "data:number axes?!:index") {
  return {name, inputs, "reduced", "keepdims:flag noop_with_empty_axes:flag", reduce_types, run};
}

}  // namespace

std::vector<Operator> reduction_operators() {
  constexpr std::string_view kArgAttributes = "axis:int keepdims:flag select_last_index:flag";
  return {
      reduction("ReduceSum", reduce_exactly<Sum>),
      reduction("ReduceSumSquare", reduce_exactly<SumOfSquares>),
      reduction("ReduceProd", reduce_exactly<Product>),
      reduction("ReduceL1", reduce_exactly<L1>),
      reduction("ReduceL2", reduce_reals<L2>),
      reduction("ReduceMean", reduce_reals<Mean>),
      reduction("ReduceLogSum", reduce_reals<LogSum>),
      reduction("ReduceLogSumExp", reduce_reals<LogSumExp>),
      reduction("ReduceMax", reduce_to_best<std::greater<>>, "data:any axes?!:index"),
      reduction("ReduceMin", reduce_to_best<std::less<>>, "data:any axes?!:index"),
      {"ArgMax", "data:number", "reduced", kArgAttributes, arg_types, arg_best<std::greater<>>},
      {"ArgMin", "data:number", "reduced", kArgAttributes, arg_types, arg_best<std::less<>>},
      {"CumSum", "x:number axis!:index", "y", "exclusive:flag reverse:flag", cumulative_types,
       accumulate<std::plus<>, 0>},
      {"CumProd", "x:number axis!:index", "y", "exclusive:flag reverse:flag", cumulative_types,
       accumulate<std::multiplies<>, 1>},
  };
}

}  // namespace ops

std::vector<size_t> reduced_axes_of(const Node& node, std::span<const Operand> inputs) {
  return ops::reduced_axes(ops::Call(node, inputs));
}

}  // namespace ingot
