// Classifies a photo with an ImageNet model.
#include <ingot/vision.h>

#include <iostream>

int main(int argc, char** argv) try {
  using namespace ingot::vision;
  if (argc != 4) throw ingot::Error("usage: example_classify MODEL LABELS IMAGE");
  Classifier classifier(ingot::Engine::open(argv[1]),
                        {Preprocessing::preset("imagenet"), read_labels(argv[2])});
  for (const Prediction& each : classifier.classify(read_image(argv[3])))
    std::cout << each.score << ' ' << each.label << '\n';
} catch (const ingot::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
