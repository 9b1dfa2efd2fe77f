import cbr.CaseBase;
import com.google.gson.*;
import java.nio.file.*;
import java.util.*;

/** Prints the client's answers to each job in a file: first what to learn, then what to ask. */
public class Run {
  record Question(Map<String, Object> query, List<Object> among) {}

  record Job(String model, List<Map<String, Object>> learn, List<Question> ask) {}

  public static void main(String[] words) throws Exception {
    Gson gson = new GsonBuilder().serializeNulls().serializeSpecialFloatingPointValues().create();
    List<List<Object>> answers = new ArrayList<>();
    for (Job job : gson.fromJson(Files.readString(Path.of(words[0])), Job[].class)) {
      List<Object> said = new ArrayList<>();
      try (var first = new CaseBase(job.model, null)) {
        for (var each : job.learn) {
          try {
            first.learn((String) each.get("id"), each, each.get("move"), (Double) each.get("won"));
          } catch (IllegalArgumentException error) {
            if (!error.getMessage().contains("is taken")) throw error;
          }
        }
        try (var base = new CaseBase(job.model, first.save())) {
          for (Question question : job.ask) {
            try {
              said.add(base.ask(question.query, question.among));
            } catch (IllegalArgumentException error) {
              said.add(Map.of("error", error.getMessage()));
            }
          }
        }
      }
      answers.add(said);
    }
    System.out.write(gson.toJson(answers).getBytes("UTF-8"));
    System.out.flush();
  }
}
