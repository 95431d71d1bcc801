#include <CLI/CLI.hpp>
#include <csignal>

#include "calibration.h"
#include "commands.h"
#include "option_values.h"
#include "terminal.h"

namespace ingot::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

Precision precision_named(std::string_view name) {
  for (const Precision precision : {Precision::fp32, Precision::tf32, Precision::fp16,
                                    Precision::bf16, Precision::int8, Precision::fp8})
    if (name == to_string(precision)) return precision;
  return Precision::automatic;
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "ingot " + std::string(version()));
    app_.require_subcommand(0, 1);
    add_build_command();
    add_run_command();
    add_classify_command();
    add_detect_command();
    add_segment_command();
    add_eval_command();
    add_bench_command();
    add_inspect_command();
    add_compare_command();
    add_cache_command();
    add_command(app_, "doctor", "Show the GPUs and libraries found, and what is missing", doctor);
  }

  int execute(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      throw UsageError(error.what());
    }
    if (!command_)
      throw UsageError(
          "give a command: build, run, classify, detect, segment, eval, bench, inspect, compare, "
          "cache or doctor");
    finish_options();
    choose_int8_options(arguments_);
    show_library_messages(verbose_);
    return command_(arguments_);
  }

 private:
  using Command = int (*)(const Arguments&);
  inline static const CLI::Validator kCount = CLI::Range(1, 1 << 20).description("");
  inline static const CLI::Validator kFraction = CLI::Range(0.0, 1.0).description("");

  void add_build_command() {
    CLI::App& app = add_model_command("build", "Build a plan, save it and verify it", build);
    app.add_option("-o,--plan", arguments_.plan, "The plan file to write")
        ->required()
        ->type_name("FILE");
    add_batch(app, "The batch size to tune for");
    add_labels(app);
    add_detection_options(app);
    app.add_option("--save-table", arguments_.int8.save_table, "Write the int8 ranges")
        ->type_name("FILE");
    add_choice(app, "--table-format", arguments_.int8.table_format, {"ingot", "tensorrt"},
               "Of --save-table [ingot]");
  }

  void add_run_command() {
    CLI::App& app = add_model_command("run", "Run a model on .npy files", run);
    add_inputs(app, "An input");
    app.add_option("--save", arguments_.save, "Where to write output_<i>.npy")->type_name("FOLDER");
  }

  void add_classify_command() {
    CLI::App& app = add_model_command("classify", "Print the top classes of images", classify);
    add_sources(app);
    app.add_option("--top", arguments_.top, "How many classes to print [5]")
        ->check(kCount)
        ->type_name("K");
    add_batch(app, "Images to run at once, if the model's batch is free [16 or more]");
    add_labels(app);
  }

  void add_detect_command() {
    CLI::App& app = add_model_command("detect", "Find objects in images and video", detect);
    add_sources(app);
    add_labels(app);
    add_detection_options(app);
    add_watching(app);
  }

  void add_segment_command() {
    CLI::App& app =
        add_model_command("segment", "Give each pixel of images and video a class", segment);
    add_sources(app);
    add_labels(app);
    add_watching(app);
    app.add_option("--save-masks", arguments_.save_masks, "Where to write PNGs of class indices")
        ->type_name("FOLDER");
  }

  void add_eval_command() {
    CLI::App& app = add_model_command("eval", "Measure accuracy on labelled images", eval);
    app.add_option(
           "dataset", arguments_.dataset,
           "A folder for each class; images/ beside labels/ or masks/; a YOLO YAML; or COCO JSON")
        ->required()
        ->type_name("");
    app.add_option("--images", arguments_.dataset_images, "Where a COCO file's images are")
        ->type_name("FOLDER");
    app.get_option("--precision")
        ->description("One, or several with commas, to compare them")
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->delimiter(',');
    add_labels(app);
    add_detection_options(app);
  }

  void add_bench_command() {
    CLI::App& app = add_model_command("bench", "Measure latency and throughput", bench);
    add_batch(app, "The batch size");
    add_inputs(app, "An input, instead of random values");
    add_choice(app, "--memory", arguments_.memory, {"resident", "copy", "mapped"},
               "Where inputs and outputs are");
    app.add_option("--seconds", arguments_.seconds, "How long to measure latency for [1]")
        ->check(CLI::Range(0.0, 86400.0).description(""));
    app.add_option("--stats", arguments_.stats, "Append the figures as a line of JSON")
        ->type_name("FILE");
  }

  void add_inspect_command() {
    CLI::App& app =
        add_model_command("inspect", "Show bindings, steps, tactics, memory and times", inspect);
    add_batch(app, "The batch size");
    add_inputs(app, "An input, instead of random values");
    app.add_option("--html", arguments_.html,
                   "Write a web page, to FILE or else to standard output")
        ->expected(0, 1)
        ->default_str("-")
        ->type_name("FILE");
  }

  void add_compare_command() {
    CLI::App& app =
        add_model_command("compare", "Show each layer's error against float32", compare);
    add_inputs(app, "An input, instead of random values");
  }

  void add_cache_command() {
    CLI::App& cache = *app_.add_subcommand("cache", "List or clear the engine cache");
    cache.require_subcommand(1);
    add_command(cache, "list", "List the cached engines", list_cache);
    add_command(cache, "clear", "Remove the cached engines and kernels", clear_cache);
  }

  CLI::App& add_command(CLI::App& parent, const char* name, const char* description,
                        Command command) {
    CLI::App& app = *parent.add_subcommand(name, description);
    app.callback([this, command] { command_ = command; });
    app.add_flag("--json", arguments_.json, "Print the results as JSON");
    return app;
  }

  CLI::App& add_model_command(const char* name, const char* description, Command command) {
    CLI::App& app = add_command(app_, name, description, command);
    app.add_option("model", arguments_.model, "An ONNX file, a prototxt or a plan")
        ->required()
        ->type_name("");
    app.add_flag("-v,--verbose", verbose_, "Print details of the build");
    add_engine_options(app);
    add_int8_options(app);
    add_image_options(app);
    app.option_defaults()->group("Options");
    return app;
  }

  void add_engine_options(CLI::App& app) {
    Options& options = arguments_.options;
    app.option_defaults()->group("Engine");
    CLI::Option* weights =
        app.add_option("--weights", options.weights, "A prototxt's caffemodel")->type_name("FILE");
    app.add_flag("--random-weights", options.random_weights, "Make up a prototxt's weights")
        ->excludes(weights);
    app.add_option("--device", device_, "auto, cpu, cuda or cuda:N [auto]")->type_name("DEVICE");
    add_choice(app, "--precision", precisions_,
               {"auto", "fp32", "tf32", "fp16", "bf16", "int8", "fp8"},
               "auto is fp16 on a GPU and fp32 on a CPU")
        ->expected(1)
        ->allow_extra_args(false);
    add_repeatable(app, "--output", options.outputs, "NAME",
                   "Any tensor, instead of the model's outputs");
    add_repeatable(app, "--shape", shapes_, "NAME=1x3x224x224", "An input's shape");
    app.add_option("--threads", options.threads, "CPU threads [one a core]")
        ->check(kCount)
        ->type_name("N");
    app.add_option("--workspace", workspace_,
                   "A tactic's most scratch memory, in MiB or as 512K, 2G [256]")
        ->type_name("SIZE");
    app.add_flag_callback(
        "--no-fallback", [&] { options.allow_fallback = false; },
        "Refuse steps that leave the GPU");
    app.add_flag_callback(
        "--no-tune", [&] { options.tune = false; },
        "Estimate the best tactics, without timing them");
    app.add_flag_callback(
        "--no-cache", [&] { options.use_cache = false; }, "Do not use the engine cache");
    app.add_flag_callback(
        "--no-stored-kernels", [&] { options.use_stored_kernels = false; },
        "Ignore the GPU code in a plan, and compile it afresh");
  }

  void add_int8_options(CLI::App& app) {
    Int8Arguments& given = arguments_.int8;
    Int8Options& options = arguments_.options.int8;
    app.option_defaults()->group("int8");
    app.add_option("--calibrate", given.folder, "Images or .npy files to find ranges on")
        ->type_name("FOLDER");
    add_choice(app, "--method", given.method, {"min-max", "percentile", "entropy"},
               "How to find them [percentile]");
    app.add_option("--percentile", options.percentile, "Of the magnitudes to cover [99.999]")
        ->type_name("P");
    app.add_option("--table", given.table, "Saved ranges, or a TensorRT calibration cache")
        ->type_name("FILE");
    app.add_flag("--stand-in-ranges", options.stand_in_ranges, "Make ranges up, for timing only");
    app.add_option("--error-budget", options.error_budget,
                   "Keep layers in float until the error is within it [0.1]")
        ->type_name("X|inf");
    add_repeatable(app, "--layer-precision", given.layers, "NAME=fp32|float|int8",
                   "A layer's precision; fp32 is for any engine");
  }

  void add_sources(CLI::App& app) {
    app.add_option("sources", arguments_.sources,
                   "Images, folders of them, videos, /dev/videoN or rtsp://...")
        ->required()
        ->type_name("");
    app.add_option("--frames", arguments_.frames, "The most frames to take from each video")
        ->check(CLI::PositiveNumber.description(""))
        ->type_name("N");
  }

  void add_watching(CLI::App& app) {
    app.add_flag("--no-nvdec", arguments_.no_nvdec,
                 "Decode video and JPEGs on the CPU, which notices more kinds of damage");
    app.add_option("--save", arguments_.save,
                   "Draw the results, into a picture, a video or a folder")
        ->type_name("PATH");
  }

  void add_detection_options(CLI::App& app) {
    ImageArguments& image = arguments_.image;
    add_choice(app, "--decoder", image.decoder,
               {"yolov5", "yolov8", "end-to-end", "efficient-nms", "yolox", "detr", "rt-detr",
                "ssd", "detectnet"},
               "How a detector's outputs become boxes, if the model leaves doubt");
    app.add_option("--threshold", image.threshold, "The score that a box must exceed")
        ->check(kFraction)
        ->type_name("X");
    app.add_option("--iou", image.iou, "The overlap above which the weaker of two boxes is dropped")
        ->check(kFraction)
        ->type_name("X");
  }

  void add_labels(CLI::App& app) {
    app.add_option("--labels", arguments_.image.labels, "Class names, as text, CSV, JSON or YAML")
        ->type_name("FILE");
  }

  void add_image_options(CLI::App& app) {
    ImageArguments& image = arguments_.image;
    app.option_defaults()->group("Images");
    add_choice(app, "--preprocess", image.preset,
               {"imagenet", "vgg", "inception", "caffe", "yolo", "yolox", "detr", "rt-detr"},
               "A preset for the rest");
    add_choice(app, "--resize", image.resize,
               {"stretch", "crop", "letterbox", "letterbox-top-left"},
               "Stretch the image, cut out its centre, or pad it");
    app.add_option("--fill", image.fill, "The grey that pads a letterbox [114]")
        ->check(CLI::Range(0, 255).description(""))
        ->type_name("N");
    app.add_option("--crop-fraction", image.crop_fraction,
                   "The part of the short side that a crop takes [0.875]")
        ->check(CLI::Range(0.01, 1.0).description(""));
    add_choice(app, "--filter", image.filter, {"bilinear", "antialiased"},
               "Resize as OpenCV or as Pillow does");
    add_choice(app, "--channel-order", image.channel_order, {"rgb", "bgr"},
               "The input's channel order");
    app.add_option("--scale", image.scale, "Multiplies the pixels, as 0.017 or 1/255")
        ->type_name("X");
    app.add_option("--mean", image.mean, "Is then subtracted; may be a Caffe .binaryproto")
        ->type_name("X[,X,X]|FILE");
    app.add_option("--deviation,--std", image.deviation, "Then divides the values")
        ->type_name("X[,X,X]");
  }

  void add_batch(CLI::App& app, const char* description) {
    app.add_option("--batch", arguments_.options.batch, description)->check(kCount)->type_name("N");
  }

  void add_inputs(CLI::App& app, const char* description) {
    add_repeatable(app, "--input", arguments_.inputs, "[NAME=]FILE.npy", description);
  }

  static void add_repeatable(CLI::App& app, const char* name, std::vector<std::string>& values,
                             const char* form, const std::string& description) {
    app.add_option(name, values, description + " (repeatable)")
        ->allow_extra_args(false)
        ->type_name(form);
  }

  template <class Value>
  static CLI::Option* add_choice(CLI::App& app, const char* name, Value& value,
                                 const std::vector<std::string>& choices, const char* description) {
    return app.add_option(name, value, description)
        ->check(CLI::IsMember(choices).description(""))
        ->type_name(CLI::detail::join(choices, "|"));
  }

  void finish_options() try {
    Options& options = arguments_.options;
    options.device = Device::parse(device_);
    for (const std::string& name : precisions_) {
      arguments_.precisions.push_back(precision_named(name));
      // The options for ranges are welcome if int8 or fp8 is among them.
      if (!needs_ranges(options.precision)) options.precision = arguments_.precisions.back();
    }
    if (!shapes_.empty()) options.shapes = {parse_shapes(shapes_)};
    if (!workspace_.empty()) options.workspace_limit = parse_bytes(workspace_);
    options.progress = show_progress;
  } catch (const Error& error) {
    throw UsageError(error.what());
  }

  CLI::App app_{
      "Builds Caffe and ONNX models into tuned engines for an NVIDIA GPU or a CPU, and runs them.",
      "ingot"};
  Command command_ = nullptr;
  Arguments arguments_;
  std::string device_ = "auto";
  std::vector<std::string> precisions_ = {"auto"};
  std::string workspace_;
  std::vector<std::string> shapes_;
  bool verbose_ = false;
};

}  // namespace
}  // namespace ingot::cli

int main(int argc, char** argv) {
  using namespace ingot::cli;
  // Past a limit on file size a write then fails, and its partial file is removed, instead of the
  // process dying.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    const int status = CommandLine().execute(argc, argv);
    flush_results();
    return status;
  } catch (const UsageError& error) {
    show_message("error", std::string(error.what()) + " (see --help)");
    return kWrongUsage;
  } catch (const std::bad_alloc&) {
    show_message("error", "out of memory");
  } catch (const std::exception& error) {
    show_message("error", error.what());
  }
  return kFailure;
}
