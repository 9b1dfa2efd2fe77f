package cbr;

import com.google.gson.*;
import java.util.*;

/** A model's metadata, under the names that it has in JSON. With what was learned, it is a save. */
final class About {
  /** The schema's names for the fields of a record. The solution has one name or several. */
  static final class Names {
    Map<String, Object> constants;
    String id;
    Object solution;
    String outcome;
    String time;
    String propensity;
  }

  static final Gson GSON = new GsonBuilder()
      .setObjectToNumberStrategy(ToNumberPolicy.LONG_OR_DOUBLE)
      .serializeNulls()
      .disableHtmlEscaping()
      .create();

  int format;
  int columns;
  String advice;
  boolean case_sensitive;
  double[] reward_range;
  List<Feature> features;
  List<Feature> fields = new ArrayList<>();
  List<String> rules;
  Names record;
  List<String> ids;
  List<Object> solutions;
  List<Integer> only_forced = new ArrayList<>();

  // Only a model that learns has the rest.
  List<Float[]> cases;
  List<Float[]> experience;
  List<Double> times;
  Boolean dated;
  List<Map<String, Object>> learned;
  int capacity;

  /** The whole of it, with the keys that this client has no use for. */
  private transient JsonObject json;

  static About of(String text) {
    JsonObject json = GSON.fromJson(text, JsonObject.class);
    About about = GSON.fromJson(json, About.class);
    if (about == null || about.format != 1) {
      throw new IllegalArgumentException("This client reads cbr's format 1.");
    }
    about.json = json;
    return about;
  }

  String toJson() {
    JsonObject saved = json.deepCopy();
    update(saved, GSON.toJsonTree(this).getAsJsonObject());
    return GSON.toJson(saved);
  }

  /** Gives the keys that `saved` has their current values. */
  private static void update(JsonObject saved, JsonObject current) {
    for (var entry : saved.entrySet()) {
      String key = entry.getKey();
      if (key.equals("features") || key.equals("fields")) {
        JsonArray features = entry.getValue().getAsJsonArray();
        for (int at = 0; at < features.size(); at++) {
          JsonElement feature = current.getAsJsonArray(key).get(at);
          update(features.get(at).getAsJsonObject(), feature.getAsJsonObject());
        }
      } else if (current.has(key)) {
        entry.setValue(current.get(key));
      }
    }
  }
}
