// The terms of the console. The help screen lists all of them, and other screens quote those that they use.

export const GLOSSARY = {
  Subject: "A person, known to the store by an id.",
  Attribute:
    "A named value of a subject, such as site=north. Searches and keys can be limited by attributes.",
  Template:
    "What is stored of one image: its vein graph and a vector for searching. The image is not stored.",
  "Vein graph":
    "The veins of one capture. Its vertices are junctions and ends, and its edges are the veins between them.",
  Presentation: "Several images of one person that give one decision: a burst of frames, or both hands.",
  "Probe and reference":
    "The image that is being checked, and the enrolled template that it is compared with.",
  Quality: "From 0 to 1. An image of low quality is more likely to miss its own palm.",
  Score:
    "Higher is more similar. Two different people reach 20 once in 100 comparisons, and 50 once in 100,000.",
  Threshold: "The score that a match needs. It rises with the number of templates that are searched.",
  mcs: "The maximum common subgraph, which is the part of two vein graphs that coincides once they are aligned.",
  "Sₙ and Sₑ": "The fractions of vertices and of edges that the two vein graphs have in common.",
  Conflict: "A capture whose subject or hand contradicts the store. It waits for a reviewer.",
  "Sensor pattern":
    "Dirt, a scratch or an overlay that appears in many people's images. It hides the veins beneath it.",
  Erasure: "The removal of deleted data from disk. It follows shortly after a delete.",
};
