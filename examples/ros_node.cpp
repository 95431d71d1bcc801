// The heart of a ROS 2 node: from a raw camera message to boxes, with no copy and no cv_bridge.
// Copy `boxes_in`, and call it in your subscription's callback with the sensor_msgs::msg::Image.
#include <ingot/detection.h>

#include <iostream>
#include <iterator>
#include <map>

namespace vision = ingot::vision;

template <class ImageMessage>
std::vector<vision::Detection> boxes_in(const ImageMessage& message, vision::Detector& detector) {
  static const std::map<std::string, vision::PixelFormat> kFormats = {
      {"rgb8", vision::PixelFormat::rgb},
      {"bgr8", vision::PixelFormat::bgr},
      {"rgba8", vision::PixelFormat::rgba},
      {"bgra8", vision::PixelFormat::bgra},
      {"mono8", vision::PixelFormat::grey}};
  const auto format = kFormats.find(message.encoding);
  if (format == kFormats.end()) throw ingot::Error("cannot read the encoding " + message.encoding);
  if (message.step == 0 || message.data.size() < size_t{message.step} * message.height)
    throw ingot::Error("the message has fewer bytes than its rows take");
  return detector.detect(vision::Frame{message.data.data(), static_cast<int>(message.width),
                                       static_cast<int>(message.height), message.step,
                                       format->second});
}

// The rest stands in for ROS: a message with the same fields, whose bytes come from standard input.
struct ImageMessage {
  uint32_t width;
  uint32_t height;
  uint32_t step;
  std::string encoding;
  std::vector<uint8_t> data;
};

int main(int argc, char** argv) try {
  if (argc != 6)
    throw ingot::Error("usage: example_ros_node MODEL WIDTH HEIGHT STEP ENCODING <BYTES");
  vision::Detector detector(ingot::Engine::open(argv[1]));  // once, in the node's constructor
  const auto number = [&](int i) { return static_cast<uint32_t>(std::stoul(argv[i])); };
  const ImageMessage message{
      number(2), number(3), number(4), argv[5], {std::istreambuf_iterator<char>(std::cin), {}}};
  for (const vision::Detection& each : boxes_in(message, detector)) {
    // vision_msgs::msg::BoundingBox2D has a centre and a size.
    const auto [left, top, right, bottom] = each.box;
    std::cout << each.label << " at " << (left + right) / 2 << ' ' << (top + bottom) / 2 << ", "
              << right - left << 'x' << bottom - top << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
