// Finds objects in a photo, and draws them. The model is an Ultralytics export, or any detector's
// plan that was built with its preprocessing and labels.
#include <ingot/detection.h>

#include <iostream>

int main(int argc, char** argv) try {
  using namespace ingot::vision;
  if (argc != 4) throw ingot::Error("usage: example_detect MODEL IMAGE BOXES.png");
  Detector detector(ingot::Engine::open(argv[1]));
  Image image = read_image(argv[2]);
  const std::vector<Detection> detections = detector.detect(image);
  for (const Detection& each : detections) {
    const auto [left, top, right, bottom] = each.box;
    std::cout << each.label << ' ' << each.score << " at " << left << ' ' << top << ' ' << right
              << ' ' << bottom << '\n';
  }
  draw(image, detections);
  write_image(image, argv[3]);
} catch (const ingot::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
