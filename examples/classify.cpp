// Classifies photos with an ImageNet model: example_classify resnet50.onnx labels.txt cat.jpg
#include <ingot/vision.h>

#include <iostream>

int main(int argc, char** argv) try {
  namespace vision = ingot::vision;
  if (argc < 4) {
    std::cerr << "usage: " << argv[0] << " MODEL LABELS IMAGE...\n";
    return 2;
  }
  const ingot::Engine engine = ingot::Engine::open(argv[1]);  // builds once, then comes from the cache
  vision::Classifier classifier(engine, {vision::Preprocessing::preset("imagenet"), vision::read_labels(argv[2])});
  for (int i = 3; i < argc; ++i) {
    const vision::Prediction best = classifier.classify(vision::read_image(argv[i])).front();
    std::cout << argv[i] << ": " << best.label << " (" << best.score << ")\n";
  }
} catch (const ingot::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
