// Prints the inputs that the encoder makes of each job's queries.
using System;
using System.IO;
using System.Linq;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;

static class Run
{
    static object Inputs(CbrEncoder encoder, JToken question)
    {
        try { return new { query = encoder.Query((JObject)question["query"]), legal = encoder.Legal(question["among"]) }; }
        catch (ArgumentException error) { return new { error = error.Message }; }
    }

    static void Main(string[] words)
    {
        var jobs = CbrEncoder.Parse("{\"jobs\":" + File.ReadAllText(words[0]) + "}")["jobs"];
        Console.WriteLine(JsonConvert.SerializeObject(jobs.Select(job =>
        {
            var encoder = new CbrEncoder(File.ReadAllText(job["model"] + ".json"));
            return job["ask"].Select(question => Inputs(encoder, question)).ToList();
        })));
    }
}
