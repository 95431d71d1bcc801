# Writes page.html of FOLDER, with the files that it names between @ signs, to OUTPUT as a C++ string literal.
cmake_minimum_required(VERSION 3.22)
file(GLOB names RELATIVE ${FOLDER} ${FOLDER}/*.css ${FOLDER}/*.js)
foreach(name IN LISTS names)
  file(READ ${FOLDER}/${name} ${name})
endforeach()
file(READ ${FOLDER}/page.html page)
string(CONFIGURE "${page}" page @ONLY)
file(WRITE ${OUTPUT} "R\"embedded(${page})embedded\"\n")
