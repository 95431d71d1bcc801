#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ingot/ingot.h"

namespace ingot::cli {

/// Wrong usage, which has an exit status of its own.
struct UsageError : Error {
  using Error::Error;
};

/// A preset, the parts of it that are given on their own, and the rest of a task's settings.
struct ImageArguments {
  std::string preset;
  std::string resize;
  std::string filter;
  std::string channel_order;
  std::string mean;
  std::string deviation;
  std::string scale;
  std::optional<float> crop_fraction;
  std::optional<int> fill;
  std::filesystem::path labels;
  std::string decoder;
  std::optional<float> threshold;
  std::optional<float> iou;
};

/// The parts of `Int8Options` that need reading first.
struct Int8Arguments {
  std::filesystem::path folder;
  std::filesystem::path table;
  std::filesystem::path save_table;
  std::string method = "percentile";
  std::string table_format = "ingot";
  std::vector<std::string> layers;
};

/// The command line. A subcommand leaves the parts that it does not take at their defaults.
struct Arguments {
  std::filesystem::path model;
  Options options;
  Int8Arguments int8;
  ImageArguments image;
  bool json = false;

  std::filesystem::path plan;                  // build
  std::vector<std::string> inputs;             // run, bench, inspect, compare
  std::filesystem::path save;                  // run, detect, segment
  bool no_nvdec = false;                       // detect, segment
  std::filesystem::path save_masks;            // segment
  std::vector<std::filesystem::path> sources;  // classify, detect, segment
  int64_t frames = 0;                          // the same
  std::filesystem::path dataset;               // eval
  std::filesystem::path dataset_images;        // eval
  std::vector<Precision> precisions;           // eval
  int top = 5;                                 // classify
  std::string memory = "resident";             // bench
  double seconds = 1;                          // bench
  std::filesystem::path stats;                 // bench
  std::filesystem::path html;                  // inspect
};

// Each returns the exit status.
int build(const Arguments& arguments);
int run(const Arguments& arguments);
int classify(const Arguments& arguments);
int detect(const Arguments& arguments);
int segment(const Arguments& arguments);
int eval(const Arguments& arguments);
int bench(const Arguments& arguments);
int inspect(const Arguments& arguments);
int compare(const Arguments& arguments);
int list_cache(const Arguments& arguments);
int clear_cache(const Arguments& arguments);
int doctor(const Arguments& arguments);

}  // namespace ingot::cli
